"""Damage is named, and loses nothing."""

import errno
import os
import re
import shutil
from pathlib import Path

import pytest
import rdflib

from kr import Project, Refusal
from kr.errors import StoreDamage
from kr.query import index, isolation
from kr.query.jobs import Reply, Status
from kr.store import atomic
from kr.store.log import Store
from tests.store.labs import REGIONAL, Lab
from tests.store.test_forgetting import MEAN, everything, table_study
from tests.support import analysis, count, kr


@pytest.fixture
def export(project):
    table_study()
    project.run(analysis(MEAN | {"group": MEAN["group"] | {"mu": 0.25, "alpha": 0.0123456789}}), "study.yaml")
    return project.export("run.nq")


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"(?m)^<[^>]*/rows/each/[^/]*/1> .*\n", "", "should have 4 rows, and row 1 is missing"),
        (r'(/step/group> <[^>]*> )"0.25"', r'\1"0.5"', r"edited after the run, at group\.mu.*kr reproduce"),
        (r'(/step/group> <[^>]*> )"0.25"', r'\1"0.2512345"', r"edited after the run, at group\b.*kr reproduce"),
        (r"(?m)^<[^>]*/rows/each/[^/]*/1> <[^>]*#estimate> .*\n", "", r"the table each\.\w+ lacks 1 of its"),
        (
            r'(/rows/each/[^/]*/2> <[^>]*#estimate> )"77.125"',
            r'\1"77.1251"',
            r"edited after the export, in each\.\w+\. ",
        ),
        (r'(/rows/group/[^/]*/0> <[^>]*#pValue> )"[^"]*"', r'\1"0.01"', r"edited after the export, in group\.\w+\. "),
        (r"(/rows/each/[^/]*/0> <[^>]*> <[^>]*/)ann1>", r"\1bob2>", r"edited after the export, in each\."),
        (r"(?m)^(.*/rows/each/[^/]*/0> <[^>]*#)estimate(> .*\n)", r"\g<0>\1pValue\2", "edited after the export"),
    ],
)
def test_an_export_that_was_changed_is_not_imported(export, pattern, replacement, message):
    text, edits = re.subn(pattern, replacement, export.read_text())
    export.write_text(text)
    with pytest.raises(Refusal, match=message):
        Project("other").import_(export)
    assert edits and not Project("other").store.commits()


@pytest.mark.parametrize(("again", "syntax"), [("again.ttl", "turtle"), ("again.jsonld", "json-ld")])
def test_an_export_that_was_only_saved_again_is(export, project, again, syntax):
    rdflib.Graph().parse(project.export("run.ttl")).serialize(again, syntax)
    assert Project("other").import_(again) == project.get_run().id


def test_the_classes_that_owl_tools_add_to_results_are_no_edit(export, project):
    typed = r"(?m)^(.*/rows/.*#type> )<[^>]*#Result>(.*\n)"
    text, rows = re.subn(typed, r"\1<http://www.w3.org/2002/07/owl#NamedIndividual>\2\g<0>", export.read_text())
    export.write_text(text)
    Project("other").import_(export, name="theirs")
    assert rows == 5 and Project("other").results("each").equals(project.results("each"))


def test_an_imported_later_version_hides_no_column_and_goes_with_its_run(project):
    project.run(REGIONAL, Lab(0).write())
    shutil.copytree("store", "theirs")
    run = Project("theirs").run(REGIONAL | {"analysis": "theirs"}, Lab(0, claim="It grows.").write())
    said = kr("import", run.export("theirs.nq")).stderr
    assert "later version of the study recordings" in said and "regional on recordings is outdated" in said
    assert count(project, "?p kr:height ?cm") == 7
    project.remove(run.id)
    assert list(project.runs().status) == ["complete"] and list(project.query("hypotheses").claim) == ["It rises."]


def test_a_removed_run_stays_away_after_a_merge_and_can_be_imported_again(project):
    first = project.run(*table_study())
    second = project.run(*table_study(("ann1", "bob2", "eve5")))
    second.export("second.nq")
    shutil.copytree("store", "copy")
    project.remove(second.id[-6:])
    for _ in range(2):
        assert list(Project().runs().run) == [first.id] and Project().verify()
        assert count(Project(), "?p a kr:Participant") == 3 and second.id.encode() not in b"".join(
            map(everything, ("store/graphs", "store/commits"))
        )
        shutil.copytree("copy", "store", dirs_exist_ok=True)
    other = Project("other")
    for _ in range(2):
        other.import_("second.nq")
        assert len(other.runs()) == 1
        other.remove(second.id)
    assert other.verify() and not other.store.listed("graphs")


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"half")])
def test_the_sound_runs_outlive_a_damaged_commit(project, damage):
    old, new = (project.run(analysis(MEAN, name), table_study()[1]) for name in ("old", "new"))
    damage(project.store.commit_path(project.record(old).commit.digest))
    opened = Project()
    with pytest.warns(StoreDamage, match=f"lost run {old.id}"):
        assert list(opened.runs().run) == [new.id]
    assert len(opened.results("each")) == 4 and [f.needed_by for f in opened.verify().faults] == [f"run {old.id}"]
    with pytest.raises(Refusal, match="whose files may hold zelda7"):
        opened.forget("zelda7")
    said = kr("remove", old.id, "--yes")
    assert said.returncode == 0 and f"warning: The store has lost run {old.id}" in said.stderr
    Project().forget("zelda7")
    assert Project().verify() and b"zelda7" not in everything("store")


def test_an_index_that_crashes_the_engine_is_rebuilt(project, monkeypatch):
    monkeypatch.setattr(index, "IN_MEMORY_TRIPLES", 0)
    project.run(*table_study())
    assert count(project, "?r a kr:Result") == 5
    index.open_view(project.store, "current")  # in this process, as a spawned worker does not see the patch
    (mark := Path("store/index/current/damaged")).touch()

    def crashing(store, scope, job):
        return Reply(Status.CRASHED) if mark.exists() else isolation._in_worker(store, scope, job)

    assert isolation.ask(project.store, "ASK { ?r a kr:Result }", run=crashing).parsed()


def test_checking_leaves_an_empty_store_folder_usable(simulated):
    Path("store").mkdir()
    Project().check(study=simulated)
    assert not list(Path("store").iterdir())
    Path("store/cache/entries").mkdir(parents=True)  # as 0.1.0 left it
    Project().run(*table_study())


def test_on_a_full_disk_the_cache_gives_way_and_the_message_names_the_store(project, monkeypatch):
    write, cache_is_enough = atomic.write, True

    def filling(path, *arguments, **options):
        if path.parent.name == "graphs" and (Path("store/cache").exists() or not cache_is_enough):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(path, *arguments, **options)

    monkeypatch.setattr(atomic, "write", filling)
    project.run(*table_study())
    assert len(project.runs()) == 1 and project.verify()
    cache_is_enough = False
    with pytest.raises(OSError, match="Make room") as raised:
        project.run(*table_study())
    assert raised.value.filename == str(project.store.root)


def test_a_read_only_store_still_gives_its_verdict(project, monkeypatch):
    project.run(*table_study())

    def refusing(store):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(store.root))

    monkeypatch.setattr(Store, "locked", refusing)
    done = project.reproduce()
    assert done.verdict == "identical" and "was not stored" in done.not_stored and len(project.runs()) == 1
