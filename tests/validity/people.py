"""People whose noise is real, and ready analyses on them: in memory for counts, or from files for a whole run."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from ruamel.yaml import YAML
from scipy.signal import butter, sosfiltfilt

from kr.readers.snirf_writer import write_snirf
from tests.support import ROOT, output
from tests.validity.noise import recordings, response, with_trials


@cache
def one_montage(long: int, short: int):
    """The held-out recordings with short channels or without, cut down to channels that they all have."""
    pool = recordings(short_channels=bool(short))
    is_short = dict(zip(pool[0].names, pool[0].is_short(15), strict=True))
    shared = [name for name in pool[0].names if all(name in recording.names for recording in pool)]
    kept = [name for name in shared if not is_short[name]][:long] + [name for name in shared if is_short[name]][:short]
    # The first two seconds hold a glitch of the device.
    cut = [replace(recording, data=recording.data[..., 10:], aux=np.empty((0, 0)), aux_names=()) for recording in pool]
    return [recording.without(set(recording.names) - set(kept)) for recording in cut]


def person(random, design, long=4, short=0):
    """A recording with invented trials of a and b. Its noise has either sign, so that people share none on average."""
    pool = one_montage(long, short)
    noise = pool[random.integers(len(pool))]
    return with_trials(noise.with_data(noise.data * random.choice([-1, 1])), design, random, ("a", "b"))


def with_scalp_response(recording, peak_um):
    """Add a response to a in the scalp alone. Each channel sees it as it sees the scalp's own 0.02 to 0.1 Hz."""
    band = butter(2, [0.02, 0.1], "band", fs=recording.sampling_rate, output="sos")
    slow = sosfiltfilt(band, recording.data, padtype="even")
    scalp = slow[recording.is_short(15)].mean(axis=0)
    gains = np.vecdot(slow, scalp) / np.vecdot(scalp, scalp)
    return recording.with_data(recording.data + peak_um * (gains * [1, 0.2])[..., None] * response(recording, "a"))


def as_density(recording):
    """The optical density from which `beer_lambert` gives this haemoglobin."""
    unit = recording.with_data(np.tile(np.eye(2), (len(recording.channels), 1, 1)), "optical_density")
    return recording.with_data(np.linalg.inv(output("beer_lambert", unit).data) @ recording.data, "optical_density")


@cache
def ready_steps(name):
    return YAML(typ="safe").load(ROOT / "analyses" / f"{name}.yaml")["steps"]


def through(name, first, last, data, **changes):
    """Take `data` through a ready analysis's steps from `first` to `last`. `changes` has new parameters, by step."""
    steps = ready_steps(name)
    names = list(steps)
    for step in names[names.index(first) : names.index(last) + 1]:
        parameters = steps[step] | changes.get(step, {})
        data = output(parameters.pop("use"), data, **parameters)
    return data


def write_study(folder, people, groups=None, **keys):
    """Save the people's light as SNIRF, and return the file of their study."""
    names = [f"p{number:02}" for number in range(len(people))]
    for name, recording in zip(names, people, strict=True):
        light = recording.with_data(np.exp(-as_density(recording).data), "intensity")
        write_snirf(light, folder / f"{name}.snirf", name)
    study = {"study": "invented", "recordings": "{participant}.snirf"} | keys
    if groups:
        pd.DataFrame({"participant": names, "group": groups}).to_csv(folder / "people.csv", index=False)
        study |= {"participants": "people.csv", "factors": {"group": {"varies": "between"}}}
    YAML().dump(study, folder / "study.yaml")
    return folder / "study.yaml"
