"""A group study in MNE-NIRS at its best: a process for each core, one BLAS thread each, and no record.

It works at the full rate, with TDDR against motion. With `quickest` after the folder it does as MNE-NIRS's tutorials do:
no motion correction, resampling to 0.6 Hz, and AR(1).
With `multiverse` after the folder, it loops over the 24 universes of beside_peers.py.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from mne.preprocessing import nirs
from mne_nirs.channels import get_long_channels, get_short_channels
from mne_nirs.experimental_design import make_first_level_design_matrix
from mne_nirs.signal_enhancement import short_channel_regression
from mne_nirs.statistics import run_glm
from scipy import stats

mne.set_log_level("ERROR")


def first_level(tddr, hrf, scalp, noise, path):
    density = nirs.optical_density(mne.io.read_raw_snirf(path, preload=True))
    density.drop_channels(list(np.array(density.ch_names)[nirs.scalp_coupling_index(density) < 0.5]))
    density = nirs.tddr(density) if tddr else density
    haemoglobin = nirs.beer_lambert_law(short_channel_regression(density) if scalp == "nearest" else density, ppf=6)
    if noise == "ar1":
        haemoglobin.resample(0.6)
    long = get_long_channels(haemoglobin)
    design = make_first_level_design_matrix(
        long, stim_dur=10, hrf_model=hrf, drift_model="cosine" if noise == "ols" else None
    )
    for chromophore in ("hbo", "hbr") if scalp == "mean" else ():
        design[f"short_{chromophore}"] = get_short_channels(haemoglobin).get_data(picks=chromophore).mean(axis=0)
    fitted, conditions = run_glm(long, design, noise_model=noise), len(set(long.annotations.description))
    return pd.DataFrame({name: result.theta[:conditions, 0] for name, result in fitted.data.items()}).stack()


if __name__ == "__main__":
    universes = [(True, "spm", "mean", "auto")]  # auto is an autoregressive model of 4 s
    if "multiverse" in sys.argv[2:]:
        universes = product((False, True), ("spm", "glover"), ("mean", "nearest", "none"), ("auto", "ols"))
    if "quickest" in sys.argv[2:]:
        universes = [(False, "spm", "mean", "ar1")]
    with ProcessPoolExecutor() as pool:
        for choices in universes:
            betas = pd.concat(
                pool.map(partial(first_level, *choices), sorted(Path(sys.argv[1]).glob("*.snirf"))), axis=1
            )
            print(stats.false_discovery_control(stats.ttest_1samp(betas, 0, axis=1, nan_policy="omit").pvalue))
