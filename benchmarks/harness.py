"""Times whole processes, and simulates the studies that they work on."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from kr.ontology.files import PACKAGE
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate

# pip compiles what it installs, as it has the peers; a checkout may never have been compiled.
compileall.compile_dir(PACKAGE, quiet=1)

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared/data"
PEERS = Path(__file__).parent / "peers"
KR = [sys.executable, "-m", "kr"]
GROUP_SCENARIO = Scenario(
    effects={"1": 0.5, "2": 0.2}, long_channels=28, short_channels=4, duration_s=1200, motions_per_minute=0.5
)

# A child's peak memory starts from its parent's, so a bare interpreter stands between them.
_MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)"""


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def environment():
    """Both sides get the processor's own BLAS kernels, and one thread in each process."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("OPENBLAS_", "KR_"))}
    return kept | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def measure(*command, **variables):
    """Wall time, and the peak memory of the largest process. `variables` are added to its environment."""
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, command)],
        env=environment() | variables,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    seconds, peak = done.stdout.split()
    return Cost(float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e3))


def typical(costs):
    return Cost(median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def clock(function, repeats=3):
    """The median time of a call in this process."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return median(times)


def scratch():
    return tempfile.TemporaryDirectory(prefix="kr-benchmark-")


def simulate_study(folder, recordings, scenario=GROUP_SCENARIO, seed=0):
    """Writes the recordings and returns their study file."""
    for index in range(recordings):
        name = f"sub-{index + 1:03}"
        write_snirf(simulate(scenario, seed * 100_000 + index), Path(folder, f"{name}.snirf"), name)
    study = Path(folder, "study.yaml")
    study.write_text('study: benchmark\nrecordings: "{participant}.snirf"\n')
    return study
