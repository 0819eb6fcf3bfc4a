"""Writes data/: 18 controls and 14 patients, who are older, and each do an easy and a hard task.

Every response falls by 0.02 µM a year. At the same age, patients' frontal response to the hard task is 0.5 µM weaker,
and their temporal response is no different.
"""

from pathlib import Path

import numpy as np

from kr.simulation.physiology import Scenario, simulate

CONTROLS, PATIENTS, DEFICIT_UM, UM_PER_YEAR = 18, 14, 0.5, -0.02

folder = Path(__file__).parent / "data"
random = np.random.default_rng(0)
participants = ["participant\tage\tsex"]
for number, group in enumerate(["control"] * CONTROLS + ["patient"] * PATIENTS, 1):
    name, is_patient = f"p{number:02}", group == "patient"
    age = round(random.normal(62 if is_patient else 50, 8))
    frontal_um, temporal_um = 0.9 + UM_PER_YEAR * (age - 55) + random.normal(0, 0.08, 2)
    effects = {"easy": [frontal_um, temporal_um], "hard": [frontal_um + 0.6 - DEFICIT_UM * is_patient, temporal_um]}
    scenario = Scenario(effects, long_channels=2, short_channels=1, duration_s=420, sampling_rate=5)
    (folder / group).mkdir(parents=True, exist_ok=True)
    simulate(scenario, seed=number).save(folder / group / f"{name}.snirf")
    participants.append(f"{name}\t{age}\t{random.choice(['female', 'male'])}")
(folder / "participants.tsv").write_text("\n".join(participants) + "\n")
