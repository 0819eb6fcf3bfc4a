"""Steps of one's own, from the function to the verdict and the export."""

import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kr
from kr.testing import check_plugin
from tests.support import FIRST_LEVEL, ROOT, analysis

EXAMPLE = ROOT / "examples/plugin/my_steps.py"
MANUAL = (ROOT / "docs/extending.md").read_text("utf-8")
STUDY = """\
study: scores
tables: {scores: scores.csv}
factors:
  group: {varies: between, role: observed, levels: [control, patient]}
hypotheses:
  higher: {factor: group, levels: [patient, control], where: {region: a}, expect: positive}
  reversed: {factor: group, levels: [control, patient], where: {region: a}, expect: positive}
  marginal: {factor: group, levels: [patient, control], where: {region: b}, expect: positive}
"""
TEST = {"from": "study.scores", "value": "score", "factor": "group", "levels": ["patient", "control"], "by": "region"}


@pytest.fixture
def scores():
    """Patients score 2 more in region a, where one outlier turns the plain mean round, and 0.75 more in b."""
    spread = stats.norm.ppf(np.linspace(0.03, 0.97, 20))
    rows = [
        {"participant": f"{group}{number}", "group": group, "region": region, "age": number, "score": score}
        for region, shift in (("a", 2), ("b", 0.75), ("c", 0))
        for group in ("control", "patient")
        for number, score in enumerate(spread + shift * (group == "patient"))
    ]
    table = pd.DataFrame(rows)
    table.loc[20, "score"] = -90
    table.to_csv("scores.csv", index=False)
    Path("study.yaml").write_text(STUDY)
    return table


def groups_of(table):
    by_region = table.groupby("region")
    return [[rows.score[rows.group == group] for group in ("patient", "control")] for _, rows in by_region]


def verdicts(project):
    table = project.query(
        "SELECT ?name ?verdict { ?e kr:hypothesis/rdfs:label ?name ; kr:verdict/rdfs:label ?verdict }"
    )
    return dict(zip(table.name, table.verdict, strict=True))


def test_a_trimmed_mean_test_gets_its_verdict_correction_and_explanation(scores):
    project = kr.Project(plugins=[EXAMPLE])
    project.run(
        analysis({"robust": TEST | {"use": "trimmed_t", "correction": "bonferroni", "tests": "all"}}), "study.yaml"
    )
    results = project.results("robust")
    expected = [stats.ttest_ind(*pair, equal_var=False, trim=0.2) for pair in groups_of(scores)]
    p = np.array([test.pvalue for test in expected])
    assert p[1] < 0.05 < 3 * p[1]
    np.testing.assert_allclose(results[["statistic", "p", "df"]], [[*test, test.df] for test in expected], atol=1e-12)
    np.testing.assert_allclose(results.p_adjusted, np.minimum(3 * p, 1))
    np.testing.assert_allclose(results.estimate, [2, 0.75, 0], atol=1e-12)
    assert verdicts(project) == {"higher": "supported", "reversed": "contradicted", "marginal": "inconclusive"}
    explanation = str(project.explain("higher"))
    assert all(word in explanation for word in ("trimmed-mean test", "patient", "control", "supported", "Bonferroni"))
    assert "Yuen 1974" in str(project.methods())


def test_a_test_written_from_the_manual_of_the_first_release(scores):
    block = (ROOT / "examples/plugin/fir.ttl").read_text().partition("lab:FirLowPass")[0]
    block += """lab:Trimmed a owl:Class ; rdfs:subClassOf kr:TwoSampleTest ; rdfs:label "trimmed test" ;
        skos:notation "trimmed" ; skos:definition "Tests trimmed means." ; kr:implementedBy "trimmed:trimmed" ."""
    Path("trimmed.ttl").write_text(block)
    Path("trimmed.py").write_text("""
import pandas as pd
from scipy import stats

def trimmed(table, *, value, unit_of_analysis, by, factor, levels, correction, family, alpha, design):
    results = []
    for keys, rows in table.groupby(by):
        first, second = (rows[value][rows[factor] == level] for level in levels)
        difference = stats.trim_mean(first, 0.2) - stats.trim_mean(second, 0.2)
        results.append(dict(zip(by, keys), estimate=difference, p=stats.ttest_ind(first, second, trim=0.2).pvalue))
    return pd.DataFrame(results)
""")
    project = kr.Project(plugins=["trimmed.ttl"])
    project.run(
        analysis({"robust": TEST | {"use": "trimmed", "correction": "bonferroni", "tests": "all"}}), "study.yaml"
    )
    results = project.results("robust")
    np.testing.assert_allclose(results.p_adjusted, np.minimum(3 * results.p, 1))
    assert verdicts(project) == {"higher": "supported", "reversed": "contradicted", "marginal": "inconclusive"}
    assert "supported" in str(project.explain("higher"))


def test_the_source_is_recorded_to_be_read_and_an_export_runs_nothing(scores):
    source = EXAMPLE.read_text() + "\nopen('was_run', 'w').close()\n"
    Path("my_steps.py").write_text(source)
    project = kr.Project(plugins=["my_steps.py"])
    project.run(analysis({"robust": TEST | {"use": "trimmed_t"}}), "study.yaml")
    with zipfile.ZipFile(project.export("run.zip")) as crate:
        assert crate.read("plugins/my_steps.py").decode() == source
        assert 'skos:notation "trimmed_t"' in crate.read("plugins/my_steps.ttl").decode()
        assert "plugin#trimmed_t" in crate.read("shapes.ttl").decode()
    Path("was_run").unlink()
    reader = kr.Project("other")
    reader.import_("run.zip")
    query = re.search(r"kr query '(SELECT[^']*sourceText[^']*)'", MANUAL)[1]
    assert source in set(reader.query(query).text)
    assert reader.get_run().code["my_steps.py"] == source
    assert "def trimmed_t(" in reader.report("report.html").read_text("utf-8")
    with pytest.raises(kr.Refusal, match="--plugin"):
        reader.reproduce()
    assert not Path("was_run").exists()


def test_the_manuals_examples_keep_the_contract():
    blocks = re.findall(r"^```python\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
    assert blocks[0] in EXAMPLE.read_text("utf-8")
    Path("my_steps.py").write_text("\n\n".join(block for block in blocks if "@kr.step" in block), "utf-8")
    namespace = {}
    exec(next(block for block in blocks if "check_plugin" in block), namespace)  # noqa: S102
    namespace["test_my_steps"]()


def test_a_turtle_plugin_keeps_the_contract():
    check_plugin(Path(shutil.copytree(EXAMPLE.parent, "lab"), "fir.ttl"))


def test_the_contract_catches_a_step_that_depends_on_the_order_of_rows():
    @kr.step
    def first_value(table: pd.DataFrame, value: str) -> pd.DataFrame:
        """Takes the first."""
        return pd.DataFrame({"estimate": [table[value].iloc[0]]})

    with pytest.raises(AssertionError, match="first_value depends on the order"):
        check_plugin(first_value)


def test_a_table_step_and_a_test_of_rows_run_for_each_group(scores):
    @kr.step
    def median(rows: pd.DataFrame, value: str) -> pd.DataFrame:
        """The median."""
        return pd.DataFrame({"estimate": [rows[value].median()]})

    @kr.step
    def size(rows: pd.DataFrame) -> pd.DataFrame:
        """The number of rows."""
        return pd.DataFrame({"n": [len(rows)]})

    @kr.step
    def kendall(rows: pd.DataFrame, value: str, against: str) -> kr.TestResult:
        """Kendall's tau.

        Args:
            against: The other column.
        """
        if rows.region[0] == "c":
            raise kr.NotEstimable("Not here.")
        tau, p = stats.kendalltau(rows[value], rows[against])
        return kr.TestResult(tau, tau, p)

    project, source = kr.Project(plugins=[median, size, kendall]), {"from": "study.scores", "by": "region"}
    steps = {
        "middle": source | {"use": "median", "value": "score"},
        "sizes": source | {"use": "size"},
        "tau": source | {"use": "kendall", "value": "score", "against": "age"},
    }
    project.run(analysis(steps), "study.yaml")
    np.testing.assert_allclose(project.results("middle").estimate, scores.groupby("region").score.median())
    assert list(project.results("sizes").n) == [40] * 3
    tau = project.results("tau")
    np.testing.assert_allclose(tau.p_adjusted[:2], stats.false_discovery_control(tau.p[:2]))
    assert tau.not_estimable[2] == "Not here."
    assert "kendall" in project.report("report.html").read_text("utf-8") and str(project.explain())


def test_a_test_of_one_sample_gets_paired_differences_and_refuses_groups(simulated):
    @kr.step
    def own_t(values: np.ndarray, mu: float) -> kr.TestResult:
        """Student's test."""
        return kr.TestResult(values.mean(), *stats.ttest_1samp(values, mu))

    project = kr.Project(plugins=[own_t])
    paired = {"from": "study.repeated", "value": "score", "factor": "load", "levels": ["high", "low"], "mu": 0.5}
    project.run(analysis({"own": paired | {"use": "own_t"}, "built_in": paired | {"use": "paired_t"}}), simulated)
    np.testing.assert_allclose(*(project.results(name)[["estimate", "p"]] for name in ("own", "built_in")))
    groups = {
        "use": "own_t",
        "from": "study.cohort",
        "value": "score",
        "factor": "group",
        "levels": ["patient", "control"],
    }
    with pytest.raises(kr.Refusal, match="pair"):
        project.run(analysis({"own": groups}), simulated)


@pytest.mark.usefixtures("dask_threads")
def test_a_file_and_a_function_give_the_same_bits_in_forks_and_on_a_cluster(simulated):
    distributed = pytest.importorskip("distributed")
    Path("halving.py").write_text('''import kr
@kr.step
def halve(signal: kr.Recording) -> kr.Recording:
    """Halves."""
    return signal.with_data(signal.data / 2)
''')
    gain = 6

    @kr.step
    def amplify(recording: kr.Recording) -> kr.Recording:
        """Amplifies."""
        return recording.with_data(recording.data * gain)

    density, hb, _ = FIRST_LEVEL.values()
    steps = {"density": density, "hb": hb, "half": {"use": "halve"}, "more": {"use": "amplify"}}
    steps |= {"own": {"use": "glm", "noise": "ols"}, "plain": {"use": "glm", "noise": "ols", "from": "hb"}}
    project = kr.Project(plugins=["halving.py", amplify])
    forked = project.run(analysis(steps), simulated, jobs=2, cache=False)
    np.testing.assert_allclose(project.results("own").estimate, 3 * project.results("plain").estimate, atol=1e-9)
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None) as cluster:
        project.run(analysis(steps), simulated, scheduler=cluster.scheduler_address, cache=False)
    pd.testing.assert_frame_equal(project.results("own"), project.results("own", run=forked), check_exact=True)
