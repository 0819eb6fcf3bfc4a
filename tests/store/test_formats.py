import json
import lzma
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from kr import Project, Refusal
from kr.exchange.rdf_reading import read_export
from kr.store import atomic, migrations
from kr.store.commit import Commit
from kr.store.log import Store
from tests.store.fixtures.make import write_recordings
from tests.store.test_forgetting import everything, table_study
from tests.support import count, kr

FIXTURES = Path(__file__).parent / "fixtures"
RELEASED_FORMATS = [1]


def unpack(version):
    """Put a released format's `store` and `export.nq` in the current folder, and return what they hold."""
    folder = FIXTURES / f"format-{version}"
    with tarfile.open(folder / "store.tar.xz") as archive:
        archive.extractall(filter="data")
    Path("export.nq").write_bytes(lzma.decompress((folder / "export.nq.xz").read_bytes()))
    return json.loads((folder / "expected.json").read_text())


def shared_files(store="store"):
    """The files that git would see."""
    paths = (path for path in Path(store).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths if path.parts[1] not in ("cache", "index", "local")}


def formats(store="store"):
    """The format of a store, and that of each of its commits."""
    return int(Path(store, "format").read_text()), [commit.format_version for commit in Store(Path(store)).commits()]


@pytest.mark.parametrize("version", RELEASED_FORMATS)
def test_the_store_and_export_of_each_format_open_whole(version):
    expected = unpack(version)
    before = shared_files()
    stored, imported = Project("store"), Project("imported")
    imported.import_("export.nq")
    runs = list(expected["triples"])
    for project, held in ((stored, runs), (imported, runs[-1:])):
        assert project.verify() and list(project.runs().run) == held
        for run in held:
            record = project.record(run)
            graphs = (graph for graph in record.commit.graphs if graph.role in ("run", "rows"))
            assert sum(record.quads(graph).count(b"\n") for graph in graphs) == expected["triples"][run]
        for step, table in expected["tables"].items():
            pd.testing.assert_frame_equal(project.results(step), pd.DataFrame(table), check_exact=True)
        assert count(project, '?r kr:step "group" ; kr:estimate ?x', "universes") == 8
        assert count(project, "?p a kr:Participant") == 3
    assert stored.results("group", run=runs[0]).outdated.all()
    assert read_export(stored.export("again.trig")).commit.format_version == version
    assert shared_files() == before


@pytest.mark.parametrize("version", RELEASED_FORMATS)
def test_the_store_and_export_of_each_format_reproduce(version):
    unpack(version)
    Path("data").mkdir()
    write_recordings(Path("data"), 3)
    for store, run in (("store", None), ("other", "export.nq")):
        reproduction = Project(store).reproduce(run, data="data", jobs=1)
        # The last bits depend on the machine and its libraries.
        assert [step for step in reproduction.steps if step.verdict == "different"] == []
        assert len(reproduction.steps) > 5 and reproduction.hypotheses == []


def test_an_old_store_takes_new_runs_and_keeps_every_old_file():
    unpack(1)
    before = shared_files()
    Project("store").run(*table_study())
    assert formats() == (2, [1, 1, 2]) and Project("store").verify()
    after = shared_files()
    assert [path.name for path in before if after[path] != before[path]] == ["format"]
    assert read_export(Project("store").export("new.nq")).commit.format_version == 2


def test_refused_work_leaves_an_old_store_in_its_format():
    unpack(1)
    before = shared_files()
    with pytest.raises(Refusal, match="p3 was forgotten"):
        Project("store").add(table_study(("p1", "p2", "p3"), "fixture")[1], continues="fixture")
    Project("store").forget("p2", dry_run=True)
    assert shared_files() == before


def test_forgetting_importing_and_exporting_keep_a_records_format():
    unpack(1)
    Project("store").forget("p2")
    assert formats() == (2, [1, 1])
    Project("imported").import_(Project("store").export("again.ttl"), name="renamed")
    assert formats("imported") == (2, [1])
    assert read_export(Project("imported").export("third.nq")).commit.format_version == 1


def test_a_tombstone_from_a_merge_leaves_an_old_store_as_its_kr_reads_it():
    unpack(1)
    shutil.copytree("store", "theirs")
    Project("theirs").forget("p2")
    shutil.copytree("theirs/tombstones", "store/tombstones", dirs_exist_ok=True)
    assert count(Project("store"), '?result a kr:Result ; kr:participant/rdfs:label "p2"') == 0
    assert formats() == (1, [1, 1]) and {path.suffixes[0] for path in Path("store/graphs").iterdir()} == {".nq"}


@pytest.mark.parametrize(("source", "target"), [("store", "new"), ("new", "store")])
def test_an_old_and_a_new_store_merge_either_way(source, target):
    unpack(1)
    Project("new").run(*table_study())
    shutil.copytree(source, target, dirs_exist_ok=True)
    merged = Project(target)
    assert merged.verify() and count(merged, "?s a kr:Study") == 2
    merged.run(*table_study())
    stated, of_commits = formats(target)
    assert (stated, sorted(of_commits)) == (2, [1, 1, 2, 2])


class Killed(BaseException):
    pass


@pytest.mark.parametrize("before_writing", ["migrated", "format", "commits"])
def test_a_kill_during_the_first_write_loses_nothing(monkeypatch, before_writing):
    expected, write = unpack(1), atomic.write

    def write_or_die(path, *arguments, **options):
        if before_writing in path.parts[-2:]:
            raise Killed
        write(path, *arguments, **options)

    monkeypatch.setitem(migrations.STEPS, 2, [lambda root: atomic.write(root / "migrated", b"")])
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(atomic, "write", write_or_die)
        Project("store").run(*table_study())
    assert formats() == (2 if before_writing == "commits" else 1, [1, 1])
    assert Project("store").verify() and list(Project("store").runs().run) == list(expected["triples"])
    Project("store").run(*table_study())
    assert formats() == (2, [1, 1, 2]) and Path("store/migrated").exists()


@pytest.mark.parametrize("text", ["", "0", "<<<<<<< HEAD\n1\n=======\n2\n"])
def test_a_damaged_format_file_is_named(text):
    unpack(1)
    Path("store/format").write_text(text)
    with pytest.raises(Refusal, match=r"format.*no valid format"):
        Project("store").runs()


@pytest.mark.parametrize("merged_in", [False, True])
def test_a_newer_format_is_refused_untouched(project, monkeypatch, merged_in):
    files, encode = table_study(), Commit.encode
    with monkeypatch.context() as patch:
        if merged_in:
            patch.setattr(Commit, "encode", lambda commit: encode(replace(commit, format_version=99)))
        project.add("study.yaml")
    if not merged_in:
        Path("store/format").write_text("99\n")
    before = everything("store")
    for verb in (lambda p: p.run(*files), Project.verify, lambda p: p.forget("bob2"), lambda p: p.query("ASK {}")):
        with pytest.raises(Refusal, match=r"format 99.*Upgrade"):
            verb(Project())
    assert kr("runs").returncode == 2 and everything("store") == before
