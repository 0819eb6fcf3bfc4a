"""Each signal step beside its twin in MNE, MNE-NIRS or Cedalion, by CPU time; and a very large recording's memory.

steps.py [--cedalion PYTHON] [--minutes 20] [--memory CHANNELS]
Cedalion pins an old MNE, so it needs the Python of an environment of its own.
"""

import argparse
import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import mne
import mne_nirs
import numpy as np
from harness import GROUP_SCENARIO, KR, PEERS, environment, measure, scratch
from mne.preprocessing import nirs
from mne_nirs import signal_enhancement
from threadpoolctl import threadpool_limits

from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import simulate

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import analysis, call, labelled, output

LARGE = {
    "bright": {"use": "signal_to_noise"},
    "density": {"use": "optical_density"},
    "coupled": {"use": "scalp_coupling"},
    "windowed": {"use": "windowed_coupling"},
    "steady": {"use": "tddr"},
    "levelled": {"use": "spline"},
    "despiked": {"use": "wavelet"},
    "hb": {"use": "beer_lambert"},
    "filtered": {"use": "band_pass"},
    "curves": {"use": "block_average", "overlap": "ignore", "short_channels": "none"},
    "betas": {"use": "glm", "from": "hb", "noise": "ar"},
}


def least(function, *arguments, **options):
    times = []
    for _ in range(3):
        start = time.process_time()
        function(*arguments, **options)
        times.append(time.process_time() - start)
    return min(times)


def mne_twins(path):
    light = mne.io.read_raw_snirf(path, preload=True)
    density = nirs.optical_density(light)
    hb = nirs.beer_lambert_law(density)
    events = mne.events_from_annotations(hb)[0]

    def filtered(low, high):
        """The quicker of MNE's default filter and its Butterworth."""
        designs = ({}, {"method": "iir", "iir_params": {"order": 3, "ftype": "butter"}})
        return min(least(lambda each: density.copy().filter(low, high, **each), each) for each in designs)

    def fitted(noise):
        design = mne_nirs.experimental_design.make_first_level_design_matrix(hb, stim_dur=10)
        return mne_nirs.statistics.run_glm(hb, design, noise_model=noise)

    return {
        "optical_density": least(nirs.optical_density, light),
        "scalp_coupling": least(nirs.scalp_coupling_index, density),
        "windowed_coupling": least(mne_nirs.preprocessing.scalp_coupling_index_windowed, density),
        "peak_power": least(mne_nirs.preprocessing.peak_power, density),
        "tddr": least(nirs.tddr, density),
        "band_pass": filtered(0.01, 0.5),
        "low_pass": filtered(None, 0.5),
        "high_pass": filtered(0.01, None),
        "detrend": least(mne.filter.detrend, density.get_data()),
        "resample": least(lambda: density.copy().resample(2)),
        "crop": least(lambda: density.copy().crop(30)),
        "short_channel_regression": least(signal_enhancement.short_channel_regression, density),
        "beer_lambert": least(nirs.beer_lambert_law, density),
        "cbsi": least(signal_enhancement.enhance_negative_correlation, hb),
        "block_average": least(lambda: mne.Epochs(hb, events, tmin=-2, tmax=20).average(by_event_type=True)),
        "glm": least(fitted, "ols"),
    }


def speeds(minutes, cedalion):
    light = labelled(simulate(replace(GROUP_SCENARIO, duration_s=60 * minutes, motions_per_minute=2), 1))
    density = output("optical_density", light)
    hb = output("beer_lambert", density)
    inputs = dict.fromkeys(["optical_density", "signal_to_noise"], light)
    inputs |= dict.fromkeys(["cbsi", "block_average", "glm"], hb)
    options = {"resample": {"rate_hz": 2}, "crop": {"start_s": 30}, "glm": {"noise": "ols"}}
    options["block_average"] = {"overlap": "ignore", "short_channels": "none"}
    options["targeted_pca"] = {"passes": 1}
    with scratch() as folder:
        write_snirf(light, path := Path(folder, "one.snirf"), "one")
        peers = {"MNE": mne_twins(path)}
        if cedalion:
            np.savez(work := Path(folder, "work.npz"), light=light.data, density=density.data, times=light.times)
            command = [cedalion, PEERS / "cedalion_steps.py", work]
            peers["Cedalion"] = json.loads(subprocess.check_output(command, env=environment()))
    for peer, twins in peers.items():
        for step, theirs in twins.items():
            ours = least(call, step, inputs.get(step, density), **options.get(step, {}))
            print(
                f"{step:26} kr {ours * 1e3:7.1f} ms   {peer:8} {theirs * 1e3:7.1f} ms   {theirs / ours:6.1f} times faster"
            )


def memory(channels, minutes):
    """The peak of one `kr run`. The recording is 40 simulated channels, over and over."""
    part = simulate(replace(GROUP_SCENARIO, long_channels=36, duration_s=60 * minutes), 1)
    indices = np.arange(channels) % len(part.channels)
    renamed = [
        replace(part.channels[index], name=f"S{n}_D{n}", source=f"S{n}", detector=f"D{n}")
        for n, index in enumerate(indices, 1)
    ]
    with scratch() as folder:
        write_snirf(replace(part, data=part.data[indices], channels=tuple(renamed)), Path(folder, "one.snirf"), "one")
        (study := Path(folder, "study.yaml")).write_text('study: large\nrecordings: "{participant}.snirf"\n')
        cost = measure(*KR, "run", analysis(LARGE, folder=folder), "--study", study, "--store", Path(folder, "store"))
    size = channels * part.data[0].nbytes / 1e6
    print(
        f"{channels} channels, {minutes:g} minutes, {size:.0f} MB: {cost}, {cost.megabytes / size:.1f} times its size"
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cedalion")
parser.add_argument("--minutes", type=float)
parser.add_argument("--memory", type=int)
given = parser.parse_args()
mne.set_log_level("ERROR")
threadpool_limits(1)
if given.memory:
    memory(given.memory, given.minutes or 60)
else:
    speeds(given.minutes or 20, given.cedalion)
