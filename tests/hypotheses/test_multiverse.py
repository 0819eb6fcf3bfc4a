from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate
from kr.steps.hypothesis_tests.joint_test import joint_test
from tests.support import analysis, kr

STEPS = {
    "density": {"use": "optical_density"},
    "hb": {"use": "beer_lambert", "ppf": {"vary": [6, 1]}},
    "betas": {
        "use": "glm",
        "noise": "ar",
        "hrf": {"vary": ["spm", "glover"]},
        "short_channels": {"vary": ["mean", "nearest", "none"]},
    },
    "regions": {"use": "region_average"},
    "group": {"use": "one_sample_t", "tests": "all", "where": {"chromophore": "hbo"}},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Ten participants, and three conditions: one moves the brain, one nothing, and one only the scalp."""
    folder = tmp_path_factory.mktemp("three")
    scenario = Scenario({"brain": 0.6, "null": 0, "scalp": 0}, {"scalp": 0.6}, long_channels=2, sampling_rate=4)
    for seed in range(10):
        write_snirf(simulate(scenario, seed), folder / f"p{seed}.snirf", "p")
    claims = "".join(f'  "{name}": {{where: {{condition: "{name}"}}, expect: positive}}\n' for name in scenario.effects)
    text = f'study: three\nrecordings: "{{participant}}.snirf"\nregions: {{all: {{channels: [S1_D1, S2_D2]}}}}\nhypotheses:\n{claims}'
    (folder / "study.yaml").write_text(text)
    return folder / "study.yaml"


def test_true_null_and_scalp_effects_are_told_apart(study, project):
    project.run(analysis(STEPS), study)
    brain, null, scalp = project.robustness()
    assert (brain["supported"], brain["same_sign"], brain["joint_p"], brain["suspicions"]) == (1, 1, 2 / 1024, [])
    assert null["supported"] == 0 and null["joint_p"] > 0.05 and not null["suspicions"]
    assert scalp["choices"][0]["choice"] == "betas.short_channels" and "scalp" in scalp["suspicions"][0]
    assert [(each["scale"], each["universes"]) for each in brain["ranges"]] == [
        ("µM, ppf=6, glm", 6),
        ("µM, ppf=1, glm", 6),
    ]
    assert [each["median"] for each in brain["ranges"]] == pytest.approx([0.6, 3.6], rel=0.15)
    every = project.results("group", all_universes=True).query("condition == 'brain'")
    assert project.multiverse("brain").estimate.tolist() == every.estimate.tolist()
    assert brain["mean_t"] == pytest.approx(every.statistic.mean())
    assert "supported in 100% of 12 universes" in kr("multiverse").stdout


def test_a_sample_is_seeded_keeps_the_primary_and_reproduces_and_a_dry_run_records_nothing(study, project):
    expected = project.dry_run(analysis(STEPS), study, sample=4)
    assert (expected.possible, expected.universes) == (12, 4) and expected.seconds > 0 and not project.store.commits()
    assert project.run(analysis(STEPS), study, sample=4).executions == expected.executions
    drawn = project.multiverse("brain").universe.tolist()
    assert (
        drawn[0] == "hb.ppf=6, betas.hrf=spm, betas.short_channels=mean" and project.reproduce().verdict == "identical"
    )
    Path("test.yaml").write_text(Path("test.yaml").read_text().replace("{", '{"sample": 4, "seed": 1,', 1))
    project.run("test.yaml", study)
    assert drawn != project.multiverse("brain").universe.tolist() and len(project.multiverse("brain")) == 4


def test_with_one_universe_the_joint_test_is_scipys_permutation_test():
    values, labels = np.random.default_rng(0).normal(0.5, 1, 9), np.array([0.0] * 4 + [1.0] * 5)
    flipped = stats.permutation_test([values], np.mean, permutation_type="samples")
    assert joint_test(values[None], None, 0) == pytest.approx(
        (stats.ttest_1samp(values, 0).statistic, flipped.pvalue, 512)
    )
    welch = partial(stats.ttest_ind, equal_var=False)
    null = stats.permutation_test([values[4:], values[:4]], lambda a, b: abs(welch(a, b)[0]), alternative="greater")
    assert joint_test(values[None], labels, 0) == pytest.approx((welch(values[4:], values[:4])[0], null.pvalue, 126))


@pytest.mark.parametrize("between", [False, True])
def test_the_joint_test_holds_its_rate_on_dependent_universes_with_gaps(between):
    random, hits = np.random.default_rng(1), []
    for seed in range(600):
        values = (random.normal(size=10) + 0.4 * random.normal(size=(8, 10))) * random.uniform(1, 60, (8, 1))
        values[random.random(values.shape) < 0.05] = np.nan
        hits.append(joint_test(values, np.arange(10.0) % 2 if between else None, seed)[1] <= 0.05)
    assert 0.03 < np.mean(hits) < 0.07
