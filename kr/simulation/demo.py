"""The demo's simulated study."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kr.errors import Refusal
from kr.readers.snirf_writer import write_snirf
from kr.simulation.motor_probe import motor_probe
from kr.simulation.physiology import Scenario, simulate

PARTICIPANTS = 12
STORY = f"""The data are simulated. {PARTICIPANTS} participants tap with each hand. In truth, HbO rises over the opposite
motor cortex by 0.9 µM in controls and 0.4 µM in patients, less 0.005 µM for each year over 45,
and by a fifth of that on the same side. truth.csv has each participant's value.
"""
_FILES = Path(__file__).parent / "templates"


def write_demo(folder: Path) -> tuple[Path, Path]:
    """Write the study and its analysis, and return their files. Nothing that differs is overwritten."""
    random = np.random.default_rng(2027)
    names = [f"sub-{number:02}" for number in range(1, PARTICIPANTS + 1)]
    groups, ages = ["control", "patient"] * (PARTICIPANTS // 2), random.integers(20, 70, PARTICIPANTS)
    truth = (
        np.where(np.array(groups) == "control", 0.9, 0.4) - 0.005 * (ages - 45) + random.normal(0, 0.03, PARTICIPANTS)
    )
    texts = {path.name: path.read_text("utf-8") for path in _FILES.glob("*.yaml")} | {
        "participants.tsv": "participant\tgroup\tage\n" + "".join(map("{}\t{}\t{}\n".format, names, groups, ages)),
        "truth.csv": "participant,opposite_side_hbo_um\n" + "".join(map("{},{:.4f}\n".format, names, truth)),
    }
    holds_demo = (folder / "truth.csv").is_file()
    for name in (*texts, *(f"{name}.snirf" for name in names)):
        path = folder / name
        if not path.exists():
            continue
        unchanged = holds_demo and (name not in texts or path.read_text("utf-8") == texts[name])
        if not unchanged:
            raise Refusal("The demo would overwrite this file. Name another folder.", file=str(path))
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")
    channels, montage = motor_probe(Scenario.wavelengths)
    for index, (name, peak) in enumerate(zip(names, truth.tolist(), strict=True)):
        scenario = Scenario(
            effects={"1": [peak / 5] * 4 + [peak] * 4, "2": [peak] * 4 + [peak / 5] * 4},
            probe=channels,
            duration_s=480,
            motions_per_minute=0.5,
            uncoupled=(1,) if index == 2 else (),
        )
        write_snirf(replace(simulate(scenario, seed=index), montage=montage), folder / f"{name}.snirf", name)
    return folder / "study.yaml", folder / "analysis.yaml"
