"""kr's steps beside other tools at their best: beside_peers.py [PART…] [--cedalion PYTHON] [--small]

kr has its default settings, unless a line names others. It needs the `benchmark` extra. Cedalion pins an old MNE, so
give the Python of an environment of its own. Steps are timed by CPU time on one thread, and whole processes by the clock.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
import warnings
from dataclasses import replace
from functools import partial
from itertools import permutations
from pathlib import Path

import mne
import mne_nirs
import numpy as np
import pandas as pd
from harness import GROUP_SCENARIO, KR, PEERS, environment, measure, scratch, simulate_study, typical
from mne.preprocessing import nirs
from mne_nirs import signal_enhancement
from scipy import signal
from statsmodels.tsa.stattools import grangercausalitytests
from threadpoolctl import threadpool_limits

from kr.readers.recordings import read_file
from kr.simulation.physiology import simulate
from kr.steps.first_level.hrf import response

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import call, haemoglobin, labelled, output

MULTIVERSE = """analysis: multiverse
steps:
  density: {use: optical_density}
  coupled: {use: scalp_coupling}
  motion:  {vary: {none: {use: skip}, tddr: {use: tddr}}}
  hb:      {use: beer_lambert}
  betas:
    use: glm
    noise: {vary: [ar_irls, ols]}
    hrf: {vary: [spm, glover]}
    short_channels: {vary: [mean, nearest, none]}
  group:   {use: one_sample_t}
"""


def least(function, *arguments, repeats=3, **keywords):
    """The least CPU time of a call."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function(*arguments, **keywords)
        times.append(time.process_time() - start)
    return min(times)


def show(work, ours_s, peer, theirs_s):
    print(f"{work:58} kr {ours_s:8.4f} s   {peer:12} {theirs_s:8.4f} s   {theirs_s / ours_s:6.1f} times", flush=True)


def sized(full, small):
    return small if options.small else full


def reading(folder):
    simulate_study(folder, sized(30, 2))
    paths = sorted(folder.glob("*.snirf"))
    ours = least(lambda: [read_file(path, {}) for path in paths])
    theirs = least(lambda: [mne.io.read_raw_snirf(path, preload=True) for path in paths])
    show(f"Reading {len(paths)} SNIRF files", ours, "MNE", theirs)


def mne_twins(path):
    """By the name of kr's step, the time of MNE's or MNE-NIRS's."""
    light = mne.io.read_raw_snirf(path, preload=True)
    density = nirs.optical_density(light)
    hb = nirs.beer_lambert_law(density)
    butterworth = {"method": "iir", "iir_params": {"order": 3, "ftype": "butter"}}
    return {
        "optical_density": least(nirs.optical_density, light),
        "scalp_coupling": least(nirs.scalp_coupling_index, density),
        "windowed_coupling": least(mne_nirs.preprocessing.scalp_coupling_index_windowed, density),
        "peak_power": least(mne_nirs.preprocessing.peak_power, density),
        "tddr": least(nirs.tddr, density),
        "band_pass": min(least(density.copy().filter, 0.01, 0.5, **design) for design in ({}, butterworth)),
        "detrend": least(mne.filter.detrend, density.get_data()),
        "short_channel_regression": least(signal_enhancement.short_channel_regression, density),
        "beer_lambert": least(nirs.beer_lambert_law, density),
        "cbsi": least(signal_enhancement.enhance_negative_correlation, hb),
    }


def signal_steps(folder):
    """One recording of 32 channels, with two motions a minute. Cedalion's `glm` is its AR-IRLS."""
    light = labelled(simulate(replace(GROUP_SCENARIO, duration_s=sized(1200, 180), motions_per_minute=2), 1))
    density = output("optical_density", light)
    hb = output("beer_lambert", density)
    inputs = {"optical_density": light, "signal_to_noise": light, "cbsi": hb, "glm": hb}
    light.save(folder / "one.snirf")
    peers = {"MNE": mne_twins(folder / "one.snirf")}
    if options.cedalion:
        is_short = hb.is_short(15)
        design = [response("spm", hb.times, [event for event in hb.events if event.marker == name]) for name in "12"]
        design += [np.ones(hb.samples), *hb.data[is_short].mean(axis=0)]
        arrays = {"light": light.data, "density": density.data, "hb": hb.data[~is_short], "design": design}
        np.savez(folder / "work.npz", times=light.times, **arrays)
        command = [options.cedalion, PEERS / "cedalion_steps.py", folder / "work.npz"]
        peers["Cedalion"] = json.loads(subprocess.check_output(command, env=environment()))
    for peer, twins in peers.items():
        for step, theirs in twins.items():
            show(step, least(call, step, inputs.get(step, density)), peer, theirs)
    if options.cedalion:
        show("glm, band: full", least(call, "glm", hb, band="full"), "Cedalion", peers["Cedalion"]["glm"])


def statistics(folder):
    tests, shuffles = sized(2000, 50), 10_000
    values = np.random.default_rng(0).normal(size=(40, tests, 2))
    keys = {
        "participant": [f"p{number}" for number in range(len(values))],
        "channel": [f"c{number}" for number in range(tests)],
        "side": ["left", "right"],
    }
    index = pd.MultiIndex.from_product(keys.values(), names=list(keys))
    table = pd.Series(values.ravel(), index).reset_index(name="estimate")
    data, study, analysis, store = (folder / name for name in ("data.csv", "study.yaml", "paired.yaml", "store"))
    table.to_csv(data, index=False)
    study.write_text("study: speed\ntables: {data: data.csv}\nfactors: {side: {varies: within}}\n")
    paired = {"factor": "side", "levels": ["right", "left"]}
    step = {"use": "paired_t", "from": "study.data"} | paired
    analysis.write_text(json.dumps({"analysis": "paired", "steps": {"paired": step}}))
    ours, theirs = [], []
    for _ in range(sized(3, 1)):
        shutil.rmtree(store, ignore_errors=True)
        ours.append(measure(*KR, "--store", store, "run", analysis, "--study", study))
        theirs.append(measure(sys.executable, PEERS / "pingouin_paired.py", data))
    work = f"{tests} paired tests on 40 participants, as a process"
    show(work, typical(ours).seconds, "Pingouin", typical(theirs).seconds)

    ours_s = least(call, "permutation_test", table, by="channel", correction="max_t", permutations=shuffles, **paired)
    theirs_s = least(mne.stats.permutation_t_test, values[..., 1] - values[..., 0], shuffles)
    show(f"{shuffles} permutations of those, correction: max_t", ours_s, "MNE", theirs_s)


def dependence(_folder):
    """kr's time includes regressing out the task and the scalp. The peers get their series at a low rate, for nothing."""
    channels = sized(48, 6)
    hb = haemoglobin(simulate(replace(GROUP_SCENARIO, long_channels=channels, duration_s=600), 1))
    chromophores = hb.data[~hb.is_short(15)].swapaxes(0, 1)
    slow_hz, lags = 0.25, 2  # the rate and the longest memory of kr's default Granger test
    slow = signal.resample(chromophores, round(hb.samples * slow_hz / hb.sampling_rate), axis=-1)

    def granger_loop():
        for series in slow:
            for pair in permutations(series, 2):
                grangercausalitytests(np.transpose(pair), [lags])

    def coherence():
        return signal.coherence(slow[:, :, None], slow[:, None], slow_hz, nperseg=round(60 * slow_hz))

    on_one = partial(least, call, facts={"keys": {}})
    show(f"granger, {channels} channels", on_one("granger", hb), "statsmodels", least(granger_loop, repeats=1))
    ours = on_one("connectivity", hb, method="coherence", surrogates=0)
    show(f"Coherence of {channels} channels, surrogates: 0", ours, "SciPy", least(coherence))


def multiverse(folder):
    """MNE-NIRS would take minutes, so it runs on a few recordings, and its time without imports is scaled up."""
    recordings, few = sized(30, 3), 2
    scenario = replace(GROUP_SCENARIO, duration_s=sized(1200, 120), long_channels=sized(28, 4))
    (folder / "plan.yaml").write_text(MULTIVERSE)
    study = simulate_study(folder / "all", recordings, scenario)
    ours = measure(*KR, "--store", folder / "store", "run", folder / "plan.yaml", "--study", study, "--jobs", 2)
    simulate_study(folder / "few", few, scenario)
    script = PEERS / "mne_nirs_group.py"
    imports = measure(sys.executable, "-c", "import runpy, sys; runpy.run_path(sys.argv[1])", script).seconds
    work = measure(sys.executable, script, folder / "few", "multiverse").seconds - imports
    scaled = imports + work * recordings / few
    show(f"24 universes on {recordings} recordings, as a process", ours.seconds, "MNE-NIRS", scaled)


PARTS = {part.__name__: part for part in (reading, signal_steps, statistics, dependence, multiverse)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
parser.add_argument("--cedalion", metavar="PYTHON")
parser.add_argument("--small", action="store_true", help="Only to see that it runs.")
options = parser.parse_args()
mne.set_log_level("ERROR")
warnings.simplefilter("ignore")
threadpool_limits(1)
for name in options.parts:
    with scratch() as temporary:
        PARTS[name](Path(temporary))
