import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from kr import Project, Refusal, digest
from kr.planning.study import read_study
from kr.store import atomic
from kr.store.row_table import RowTable
from kr.terms import DATA
from tests.support import FIRST_LEVEL, analysis, count, kr, need

STEPS = FIRST_LEVEL | {
    "curves": {"use": "block_average", "from": "hb"},
    "regions": {"use": "region_average", "from": "betas"},
    "people": {"use": "average"},
    "group": {"use": "one_sample_t", "tests": "all"},
    "others": {"use": "one_sample_t", "from": "people", "where": {"participant": {"not": "zelda7"}}},
    "kinds": {
        "use": "k_means",
        "from": "people",
        "features": {"across": ["region", "condition", "chromophore"]},
        "clusters": 2,
    },
}
RULES = """exclude:
  - {where: {participant: zelda7, channel: S1_D1}, reason: Scar from surgery}
  - {where: {participant: [p1, zelda7], channel: S3_D3}, reason: Loose optode}
"""
MEAN = {"each": {"use": "average", "from": "study.t"}, "group": {"use": "one_sample_t"}}


def everything(store):
    """Every name and byte in the store, unpacked."""
    paths = [path for path in Path(store).rglob("*") if path.is_file() and ".git" not in path.parts]
    return b"".join(path.name.encode() + unpacked(path) for path in sorted(paths))


def unpacked(path):
    """A table of results has its numbers as bytes, so they are spelt out too."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if path.name.endswith(".rows.gz"):
        row_count, _ = json.loads(content.partition(b"\n")[0])
        return content + b"".join(RowTable.unpack(DATA, row_count, content).triples())
    return content


def table_study(names=("ann1", "bob2", "zelda7", "dan4"), study="s"):
    values = {"zelda7": 77.125, "3": 77.125}
    rows = {"participant": names, "session": "3", "estimate": [values.get(n, i + 1.5) for i, n in enumerate(names)]}
    pd.DataFrame(rows).to_csv("t.csv", index=False)
    Path("study.yaml").write_text(f"study: {study}\ntables: {{t: t.csv}}")
    return analysis(MEAN), "study.yaml"


def test_nothing_of_the_person_is_left_and_everyone_else_is(simulated, project):
    data = shutil.copytree(simulated.parent, Path("data"))
    (data / "p3").rename(data / "zelda7")
    people = data / "participants.tsv"
    people.write_text(people.read_text().replace("p3", "zelda7").replace("35", "35.0625"))
    (data / "study.yaml").write_text(simulated.read_text() + RULES)
    project.run(analysis(STEPS), data / "study.yaml", jobs=1)
    export, before = (
        project.export("old.nq"),
        {name: project.results(name) for name in ("betas", "curves", "people", "group")},
    )
    theirs = before["betas"].query("participant == 'zelda7'").estimate.iloc[0]
    sample = before["curves"].query("participant == 'zelda7'").estimate.to_numpy()[20].tobytes()
    traces = [b"zelda7", b"35.0625", b"Scar", repr(float(theirs)).encode(), sample]
    traces.append(digest.of_file(data / "zelda7/a.snirf")[:16].encode())
    held = everything(project.store.root)
    assert all(trace in held for trace in traces)

    plan = project.forget("zelda7")
    assert (plan.recordings, plan.raw_files) == (2, ["zelda7/a.snirf", "zelda7/b.snirf"]) and project.verify()
    project.import_(project.export("new.nq"))
    for name in ("betas", "curves", "people"):
        expected = before[name].query("participant != 'zelda7'").reset_index(drop=True)
        pd.testing.assert_frame_equal(project.results(name), expected, check_exact=True)
    pd.testing.assert_frame_equal(project.results("group"), before["group"].assign(outdated=True))
    assert project.results("kinds").outdated.all()
    assert count(project, "?e a kr:Evidence ; kr:outdated true ; kr:result/kr:outdated true") == 1
    record = project.record()
    assert [r["reason"] for r in read_study(record.description, record.commit.study, project.catalogue).exclude] == [
        "Loose optode"
    ]

    other = Project("other")
    other.import_("new.nq")
    assert other.record().commit.outdated
    renamed = Project("renamed")
    renamed.store.create()
    shutil.copytree(project.store.root / "tombstones", "renamed/tombstones")
    renamed.import_(export, name="again")
    with pytest.raises(Refusal, match="zelda7 was forgotten"):
        project.run(analysis(FIRST_LEVEL), data / "study.yaml", jobs=1)
    for store in (project.store.root, "renamed"):
        held = everything(store)
        assert [trace for trace in traces if trace in held] == []


def test_a_name_that_other_things_share_takes_only_the_person(project):
    project.run(*table_study(("1", "3", "13", "31")))
    project.forget("sub-3")
    assert list(project.results("each").participant) == ["1", "13", "31"] and b"77.125" not in everything("store")
    project.run(*table_study(("1", "13", "31")))
    assert "outdated" not in project.results("group") and count(project, "?r kr:outdated true") == 0


def test_what_a_reproduction_quoted_of_them_goes_and_an_old_export_brings_nothing_back(project):
    run = project.run(*table_study())
    project.export("old.zip")
    Path("t.csv").write_text(Path("t.csv").read_text().replace("77.125", "88.375"))
    assert not project.reproduce() and b"77.125 \xe2\x86\x92 88.375" in everything("store")
    project.forget("zelda7")
    assert project.import_("old.zip") == run.id and list(project.runs().status) == ["outdated"] * 2
    assert not any(trace in everything("store") for trace in (b"zelda7", b"77.125", b"88.375"))
    with pytest.raises(Refusal, match="since been forgotten"):
        project.reproduce()


def test_the_command_says_what_goes_and_asks(project):
    project.run(*table_study())
    before = everything("store")
    said = kr("forget", "zelda7", "--dry-run").stdout
    assert "1 results" in said and "Git history" in said
    command = [sys.executable, "-m", "kr", "forget", "zelda7"]
    assert subprocess.run(command, input=b"", capture_output=True).returncode == 2 and everything("store") == before
    assert subprocess.run(command, input=b"y\n", capture_output=True).returncode == 0
    assert b"zelda7" not in everything("store") and "outdated" in kr("query", "ASK {}").stderr


def test_a_name_in_two_studies_needs_a_choice(project):
    for study in "ab":
        plan, file = table_study(study=study)
        project.run(plan, shutil.copy(file, f"{study}.yaml"))  # a new name in the same file would rename it
    with pytest.raises(Refusal, match="--study"):
        project.forget("zelda7")
    with pytest.raises(Refusal, match="Did you mean 'zelda7'"):
        project.forget("zelda")
    assert project.forget("zelda7", study="a").studies == ["a"] and "zelda7" in set(project.results("each").participant)


@pytest.mark.parametrize("writes", [1, 3, 6])
def test_a_forgetting_that_was_cut_short_is_finished_by_the_next_reader(project, monkeypatch, writes):
    project.run(*table_study())
    write, left = atomic.write, iter(range(writes))

    def failing(*arguments, **options):
        if next(left, None) is None:
            raise KeyboardInterrupt
        write(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(atomic, "write", failing)
        project.forget("zelda7")
    assert len(Project().results("each")) == 3 and b"zelda7" not in everything("store") and project.verify()


def test_copying_an_old_store_over_it_brings_nobody_back(project):
    project.run(*table_study())
    shutil.copytree("store", "old")
    project.forget("zelda7")
    shutil.copytree("old", "store", dirs_exist_ok=True)
    assert project.verify() and len(project.runs()) == 1 and b"zelda7" not in everything("store")


def git(folder, *arguments):
    options = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", "-C", folder, *options, *arguments], check=True, capture_output=True)


@pytest.mark.parametrize("forgotten", [[], ["zelda7"], ["zelda7", "bob2"]])
def test_two_stores_merge_with_git(forgotten):
    need(shutil.which("git"), "git")
    Project("a").run(*table_study())
    for command in (["init"], ["add", "."], ["commit", "-m", "a"], ["clone", ".", "../b"]):
        git("a", *command)
    for index, folder in enumerate("ab"):
        Project(folder).run(analysis(MEAN, folder), "study.yaml")
        for name in forgotten[index : index + 1]:
            Project(folder).forget(name)
        git(folder, "add", ".")
        git(folder, "commit", "-m", "more")
    git("b", "pull", "--no-rebase", "--no-edit")
    merged = Project("b")
    assert merged.verify() and sorted(merged.runs().analysis) == ["a", "b", "test"]
    assert count(merged, '?r kr:step "each"') == 3 * (4 - len(forgotten))
    assert count(merged, '?r kr:step "group" ; kr:outdated true') == 3 * bool(forgotten)
    assert not any(name.encode() in everything("b") for name in forgotten)


def test_a_model_that_is_stored_as_its_training_rows_loses_them(project):
    names = [*(f"p{number}" for number in range(11)), "zelda7"]
    rows = {"participant": names, "kind": ["a", "b"] * 6, "x": [*range(11), 77.125], "y": [0.5, 2.5, 1.5] * 4}
    pd.DataFrame(rows).to_csv("t.csv", index=False)
    Path("study.yaml").write_text("study: s\ntables: {t: t.csv}")
    step = {"use": "classify", "from": "study.t", "value": "kind", "features": ["x", "y"], "model": "svm"}
    project.run(analysis({"guess": step | {"permutations": 0}}), "study.yaml")
    assert "points" in set(project.results("guess.model").part)
    project.forget("zelda7")
    assert "points" not in set(project.results("guess.model").part) and b"zelda7" not in everything(project.store.root)
