"""The time and size of the report for a 30-recording study. The targets are 10 s and 5 MB."""

import argparse
from pathlib import Path

from harness import KR, measure, scratch, simulate_study, typical

# Every large sort of output: curves, design matrices, and a result for each channel and each pair of channels.
ANALYSIS = """analysis: everything
steps:
  density: {use: optical_density}
  coupled: {use: scalp_coupling, threshold: 0.5}
  steady:  {use: tddr}
  hb:      {use: beer_lambert, ppf: 6}
  curves:  {use: block_average}
  edges:   {use: connectivity, from: hb, surrogates: 19}
  betas:   {use: glm, from: hb, noise: ar, short_channels: mean}
  group:   {use: one_sample_t}
  kinds:   {use: k_means, from: betas, features: {across: [channel, condition, chromophore]}, clusters: 2}
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--recordings", type=int, default=30)
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

with scratch() as folder:
    study, store = simulate_study(folder, options.recordings, seed=options.seed), Path(folder, "store")
    report, everything = Path(folder, "report.html"), Path(folder, "everything.yaml")
    everything.write_text(ANALYSIS)
    for analysis in (Path(__file__).with_name("group.yaml"), everything):
        measure(*KR, "--store", store, "run", analysis, "--study", study)
        cost = typical([measure(*KR, "--store", store, "report", report) for _ in range(options.repeats)])
        print(f"{analysis.stem:12}{cost} of memory; the file has {report.stat().st_size / 1e6:.2f} MB")
