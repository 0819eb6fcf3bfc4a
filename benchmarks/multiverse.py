"""24 universes on the group study, beside one run and beside a loop over MNE-NIRS; and 1,000 on real recordings."""

import argparse
import sys
from pathlib import Path

from harness import GROUP, KR, PEERS, measure, scratch, simulate_study

THOUSAND = """analysis: thousand
steps:
  density: {use: optical_density}
  coupled: {use: scalp_coupling, threshold: {vary: [0.5, 0.3, 0.6, 0.7, 0.8]}}
  motion:  {vary: {none: {use: skip}, tddr: {use: tddr}}}
  hb:      {use: beer_lambert, ppf: {vary: [6, 5, 4, 1, 0.1]}}
  betas:   {use: glm, noise: {vary: [ar, ols]}, hrf: {vary: [spm, glover]}, short_mm: {vary: [15, 12, 14, 16, 20]}}
  regions: {use: region_average}
  people:  {use: average}
  group:   {use: one_sample_t, tests: all}
"""
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--peer-recordings", type=int, default=30, help="Time the peer on fewer, and scale its time up.")
parser.add_argument("--thousand", metavar="STUDY", help="Only run 1,000 universes, on this study file.")
options = parser.parse_args()

with scratch() as folder:
    plan = Path(folder, "plan.yaml")
    if options.thousand:
        plan.write_text(THOUSAND)
        print(
            "1,000 universes  ",
            measure(*KR, "--store", Path(folder, "store"), "run", plan, "--study", options.thousand),
        )
        sys.exit()
    varied = "noise: {vary: [ar, ols]}, hrf: {vary: [spm, glover]}, short_channels: {vary: [mean, nearest, none]}"
    text = GROUP.read_text().replace("{use: tddr}", "{vary: {tddr: {use: tddr}, none: {use: skip}}}")
    plan.write_text(text.replace("noise: ar, short_channels: mean", varied))
    study = simulate_study(Path(folder, "all"), 30)
    one, many = (
        measure(*KR, "--store", Path(folder, each.stem), "run", each, "--study", study) for each in (GROUP, plan)
    )
    few = simulate_study(Path(folder, "few"), options.peer_recordings).parent
    script = [sys.executable, PEERS / "mne_nirs_group.py"]
    imports = measure(sys.executable, "-c", "import runpy, sys; runpy.run_path(sys.argv[1])", script[1]).seconds
    peer = imports + (measure(*script, few, "multiverse").seconds - imports) * 30 / options.peer_recordings
print(f"kr, 24 universes  {many}   {many.seconds / one.seconds:.1f} single runs")
print(f"MNE-NIRS loop     {peer:.0f} s   kr is {peer / many.seconds:.0f} times faster")
