"""Writes data/: a randomised trial of 24 people, each recorded before and after training or a control activity.

Training raises the left response by 0.5 µM, and leaves the right one alone. A person's score rises by 20 points for
each µM by which their own left response rises.
"""

from pathlib import Path

import numpy as np

from kr.simulation.physiology import Scenario, simulate

PEOPLE, TRAINING_UM, POINTS_PER_UM = 24, 0.5, 20

folder = Path(__file__).parent / "data"
folder.mkdir(exist_ok=True)
random = np.random.default_rng(0)
arms = random.permutation(["control", "training"] * (PEOPLE // 2))
participants, scores = ["participant\tarm"], ["participant\tsession\tscore"]
for number, arm in enumerate(arms, 1):
    name = f"p{number:02}"
    left_um, right_um = random.normal(0.6, 0.15, 2)
    gain_um = TRAINING_UM * (arm == "training") + random.normal(0, 0.25)
    ability = random.normal(50, 10)
    participants.append(f"{name}\t{arm}")
    for visit, session in enumerate(("pre", "post")):
        peaks_um = [left_um + visit * gain_um, right_um]
        scenario = Scenario({"task": peaks_um}, long_channels=2, short_channels=1, duration_s=300, sampling_rate=5)
        simulate(scenario, seed=2 * number + visit).save(folder / f"{name}_{session}.snirf")
        scores.append(f"{name}\t{session}\t{ability + visit * POINTS_PER_UM * gain_um + random.normal():.1f}")
(folder / "participants.tsv").write_text("\n".join(participants) + "\n")
(folder / "scores.tsv").write_text("\n".join(scores) + "\n")
