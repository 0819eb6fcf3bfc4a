from pathlib import Path

import pytest

from kr import Refusal
from kr.engine.execution import Context
from kr.ontology.files import ANALYSES


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("use: beer_lambert", "use: beer_lamber", r"mine.yaml:8: .*Did you mean 'beer_lambert'"),
        ("ppf: 6", "pff: 6", r":8: .*Did you mean 'ppf'"),
        ("ppf: 6", "ppf: -1", r":8: .*out of range"),
        ("ppf: 6", "ppf: six", r":8: .*a number"),
        ("ppf: 6", "ppf: .nan", r":8: .*a number"),
        ("ppf: 6", "ppf: {vary: [6, 0]}", r":8: .*out of range"),
        (
            "ppf: 6",
            "from: study",
            r":8: .*takes optical density, but the study's files hold raw intensity. Put optical_density",
        ),
        ("ppf: 6", "from: betas", r":8: .*no earlier step 'betas'"),
        ("ppf: 6", "from: coupled.qualty", r":8: .*Did you mean 'quality'"),
        ("threshold: 0.5", "low_hz: 2, high_hz: 1.5", r":6: .*must be below high_hz"),
        ("noise: ar_irls", "noise: ar-irls", r":9: .*Did you mean 'ar_irls'"),
        ("tests: all", "tests: [rize]", r":12: .*Did you mean 'rise'"),
        ("tests: all", "by: regoin", r":12: .*Did you mean 'region'"),
        ("use: average", "use: average, tests: all", r":11: .*cannot test"),
        ("steps:", "step:", r":4: .*Did you mean 'steps'"),
    ],
)
def test_a_fault_is_named_with_its_line_before_anything_is_computed(simulated, project, monkeypatch, old, new, message):
    monkeypatch.delattr(Context, "call")
    Path("mine.yaml").write_text((ANALYSES / "activation.yaml").read_text().replace(old, new))
    with pytest.raises(Refusal, match=message):
        project.run("mine.yaml", simulated)
    assert not project.store.commits()
