"""The work of group.yaml in MNE-NIRS at its best: two processes, one BLAS thread each, and no record."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from mne.preprocessing import nirs
from mne_nirs.channels import get_long_channels, get_short_channels
from mne_nirs.experimental_design import make_first_level_design_matrix
from mne_nirs.statistics import run_glm
from scipy import stats

mne.set_log_level("ERROR")


def first_level(path):
    density = nirs.optical_density(mne.io.read_raw_snirf(path, preload=True))
    density.drop_channels(list(np.array(density.ch_names)[nirs.scalp_coupling_index(density) < 0.5]))
    haemoglobin = nirs.beer_lambert_law(nirs.tddr(density), ppf=6)
    long, short = get_long_channels(haemoglobin), get_short_channels(haemoglobin)
    design = make_first_level_design_matrix(long, stim_dur=10, hrf_model="spm", drift_model=None)
    for chromophore in ("hbo", "hbr"):
        design[f"short_{chromophore}"] = short.get_data(picks=chromophore).mean(axis=0)
    fitted = run_glm(long, design, noise_model="auto")  # an autoregressive model of 4 s
    return pd.DataFrame({name: result.theta[:2, 0] for name, result in fitted.data.items()}).stack()


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        betas = pd.concat(pool.map(first_level, sorted(Path(sys.argv[1]).glob("*.snirf"))), axis=1)
    print(stats.false_discovery_control(stats.ttest_1samp(betas, 0, axis=1, nan_policy="omit").pvalue))
