import json
import shutil
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest

from kr import Refusal
from tests.support import FIRST_LEVEL, analysis, haemoglobin, kr, read


def test_a_derivative_holds_the_last_signal_and_every_table(simulated, project):
    project.run(analysis(FIRST_LEVEL), simulated)
    shutil.rmtree(project.store.root / "cache")
    assert kr("export", "out", "--derivatives").returncode == 0
    assert json.loads(Path("out/dataset_description.json").read_text())["DatasetType"] == "derivative"
    assert len(list(Path("out").rglob("*.snirf"))) == 12
    stem = "out/sub-p2/ses-b/nirs/sub-p2_ses-b_task-small_desc-hb"
    raw = mne.io.read_raw_snirf(f"{stem}_nirs.snirf", verbose="error")
    names = pd.read_csv(f"{stem}_channels.tsv", sep="\t").name.tolist()
    np.testing.assert_allclose(
        1e6 * raw.get_data(names), haemoglobin(read(simulated.parent / "p2/b.snirf")).series, atol=1e-12
    )
    assert set(pd.read_csv(f"{stem}_events.tsv", sep="\t").trial_type) == {"left", "right"}
    table = pd.read_csv(next(Path("out/tables").glob("*betas_estimates.tsv")), sep="\t")
    np.testing.assert_allclose(table.estimate, project.results("betas").estimate, rtol=1e-12)
    with pytest.raises(Refusal, match="not an empty folder"):
        project.export("out", derivatives=True)
