"""A small simulated study, with recordings and two tables, on which any step can be tried."""

from pathlib import Path

import numpy as np
import pandas as pd

from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate

STUDY = """\
study: small
recordings: "{participant}/{session}.snirf"
participants: participants.tsv
tables: {cohort: cohort.csv, repeated: repeated.csv}
factors:
  side: {varies: within, role: manipulated, levels: [left, right]}
  group: {varies: between, role: observed, levels: [control, patient]}
  site: {varies: between, role: observed}
  load: {varies: within, role: manipulated, levels: [low, mid, high]}
conditions:
  left: {marker: "1", factors: {side: left}}
  right: {marker: "2", factors: {side: right}}
regions:
  left_motor: {channels: [S1_D1, S2_D2]}
  right_motor: {channels: [S3_D3, S4_D4]}
contrasts:
  right_minus_left: {condition: {right: 1, left: -1}}
  crossover: {side: {right: 1, left: -1}, region: {left_motor: 1, right_motor: -1}}
hypotheses:
  rise: {where: {region: left_motor, condition: right, chromophore: hbo}, expect: positive}
causal_graph: [[age, group], [age, score], [group, score]]
"""
_OPTODES = "optodes: {S1: FC3, D1: C3, S2: FC1, D2: C1, S3: FC4, D3: C4, S4: FC2, D4: C2}\n"


def simulate_study(folder: Path, times: int = 1, placed: bool = False) -> Path:
    """Six participants with two sessions each. HbO rises by 0.8 µM opposite the tapping hand, and not beside it.

    `times` multiplies the participants, and the rows of the tables. If `placed`, the study names its optodes' sites.
    Returns the study's file.
    """
    effects = {"1": [0, 0, 0.8, 0.8], "2": [0.8, 0.8, 0, 0]}
    scenario = Scenario(effects=effects, long_channels=4, duration_s=240, sampling_rate=5)
    names = [f"p{number}" for number in range(1, 6 * times + 1)]
    for index, (name, session) in enumerate((name, session) for name in names for session in "ab"):
        write_snirf(simulate(scenario, index), folder / name / f"{session}.snirf", name)
    people = {
        "participant": names,
        "group": ["control", "patient"] * 3 * times,
        "age": [23, 61, 35, 47, 52, 29] * times,
    }
    pd.DataFrame(people).to_csv(folder / "participants.tsv", sep="\t", index=False)
    rows = 36 * times
    random = np.random.default_rng(0)
    cohort = pd.DataFrame({"participant": [f"c{n}" for n in range(rows)], "group": ["control", "patient"] * 18 * times})
    cohort = cohort.assign(
        site=["a", "b", "c"] * 12 * times,
        age=random.uniform(20, 70, rows),
        responder=random.choice(["no", "yes"], rows),
    )
    cohort[["x1", "x2", "x3"]] = random.normal(size=(rows, 3)) + 5 * np.eye(3)[np.arange(rows) % 3]
    cohort.assign(score=random.normal(cohort.age / 50)).to_csv(folder / "cohort.csv", index=False)
    repeated = cohort[["participant", "group"]][: 12 * times].merge(
        pd.DataFrame({"load": ["low", "mid", "high"]}), how="cross"
    )
    repeated.assign(score=random.normal(np.arange(rows) % 3 / 2 + random.normal(size=12 * times).repeat(3))).to_csv(
        folder / "repeated.csv", index=False
    )
    (folder / "study.yaml").write_text(STUDY + (_OPTODES if placed else ""))
    return folder / "study.yaml"
