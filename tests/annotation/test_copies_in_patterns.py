import numpy as np
import pytest

from kr import Refusal
from kr.values.parts import Event
from kr.values.recording import Recording
from tests.anatomy.probes import MOTOR, probe


def test_a_pattern_may_not_take_a_processed_copy_beside_its_raw_file(project):
    def save(path, quantity):
        data = 1 + 0.01 * np.random.default_rng(list(path.encode())).random((2, 2, 100))
        Recording(data, quantity, 2.0, tuple(probe(MOTOR[:2])[0]), (Event(10.0, 5.0, "tap"),)).save(path)

    for name, quantity in {"run1": "intensity", "run2": "intensity", "run1_hb": "haemoglobin"}.items():
        save(f"p1/{name}.snirf", quantity)
    study = {"study": "s", "recordings": "{participant}/{run}.snirf"}
    with pytest.raises(Refusal, match=r"run1_hb.snirf' seems made from 'p1/run1.snirf'.*`ignore`"):
        project.add(study)
    assert not project.add(study | {"ignore": "*/*_hb.snirf"}).warnings
    save("p1/run2_filtered.snirf", "intensity")
    assert "run2_filtered.snirf' seems made" in project.add(study | {"ignore": "*/*_hb.snirf"}).warnings[0]
