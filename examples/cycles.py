"""Cycles of hypothesis, simulated experiment, analysis and revision, each designed by `suggest` from the last.

    python examples/cycles.py NEW_FOLDER

In truth, HbO rises a little over the motor cortex, as the researcher expects, and falls over the frontal cortex,
where they expect a rise too. It also rises a little over the parietal cortex, of which they have not thought.
The loop ends when every hypothesis is supported by a registered test.
"""

import sys
from pathlib import Path

import numpy as np

import kr
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate

STUDY = """\
study: tapping
investigation: tapping and attention
cycle: 1
recordings: "cycle-1/{participant}.snirf"
conditions:
  tap: {marker: "1"}
regions:
  motor: {channels: [S1_D1, S2_D2]}
  frontal: {channels: [S3_D3, S4_D4]}
  parietal: {channels: [S5_D5, S6_D6]}
hypotheses:
  motor: {where: {region: motor, chromophore: hbo}, expect: positive}
  frontal: {where: {region: frontal, chromophore: hbo}, expect: positive, rivals: [systemic physiology]}
"""
ANALYSIS = """\
analysis: response
steps:
  density: {use: optical_density}
  hb:      {use: beer_lambert}
  betas:   {use: glm, noise: ar}
  regions: {use: region_average}
  group:   {use: one_sample_t, where: {chromophore: hbo}, tests: all}
"""
MOTOR, FRONTAL, PARIETAL, SPREAD = 0.2, -0.6, 0.2, 0.25  # µM
SMALLEST_OF_INTEREST = 0.2
PILOT, MOST_CYCLES = 6, 5


def experiment(folder: Path, participants: int, random: np.random.Generator) -> None:
    for number in range(1, participants + 1):
        peaks = np.repeat(random.normal([MOTOR, FRONTAL, PARIETAL], SPREAD), 2).tolist()
        scenario = Scenario(effects={"1": peaks}, long_channels=6, duration_s=200, sampling_rate=4)
        name = f"{folder.name}-{number:02}"
        write_snirf(simulate(scenario, int(random.integers(2**31))), folder / f"{name}.snirf", name)


def investigate(home: Path, seed: int = 0) -> list[dict[str, str]]:
    """Each cycle's verdicts."""
    home.mkdir(parents=True)
    (study := home / "tapping.yaml").write_text(STUDY, "utf-8")
    (analysis := home / "analysis.yaml").write_text(ANALYSIS, "utf-8")
    project, random = kr.Project(home / ".kr"), np.random.default_rng(seed)
    folder, participants, history = "cycle-1", PILOT, []
    for cycle in range(MOST_CYCLES):
        if cycle:  # the pilot only explores
            project.register(analysis, study)
        experiment(home / folder, participants, random)
        run = project.run(analysis, study)
        history.append({each["hypothesis"]: f"{each['verdict']}, {each['standing']}" for each in run.verdicts})
        print(f"\n{run.study}, {participants} participants: {history[-1]}")
        # The pilot's frontal effect is strong enough to size its own repeat.
        smallest = SMALLEST_OF_INTEREST if cycle else {"motor": SMALLEST_OF_INTEREST}
        proposal = project.suggest(run, smallest_effect=smallest)
        unsettled = [each for each in proposal.suggestions if "n" in each.figures]
        if not unsettled:
            break
        for each in unsettled:
            print(f"  {each.subject}: {each.advice}\n    {each.reason}")
        study = proposal.write(home / f"{proposal.study}.yaml")
        folder, participants = proposal.folder, int(max(each.figures["n"] for each in unsettled))
    return history


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("Name a folder that does not exist yet.")
    investigate(Path(sys.argv[1]))
