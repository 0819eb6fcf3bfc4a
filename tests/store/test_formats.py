import json
import lzma
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from kr import Project, Refusal
from kr.store import commit
from tests.store.test_forgetting import everything, table_study
from tests.support import count, kr


@pytest.mark.parametrize("version", range(1, commit.FORMAT_VERSION + 1))
def test_the_store_and_export_of_each_format_open_whole(version):
    folder = Path(__file__).parent / "fixtures" / f"format-{version}"
    expected = json.loads((folder / "expected.json").read_text())
    with tarfile.open(folder / "store.tar.xz") as archive:
        archive.extractall(filter="data")
    Path("export.nq").write_bytes(lzma.decompress((folder / "export.nq.xz").read_bytes()))
    stored, imported = Project("store"), Project("imported")
    imported.import_("export.nq")
    runs = list(expected["triples"])
    for project, held in ((stored, runs), (imported, runs[-1:])):
        assert project.verify() and list(project.runs().run) == held
        for run in held:
            record = project.record(run)
            own = (graph for graph in record.commit.graphs if graph.role in ("run", "rows"))
            assert sum(record.quads(graph).count(b"\n") for graph in own) == expected["triples"][run]
        for step, table in expected["tables"].items():
            pd.testing.assert_frame_equal(project.results(step), pd.DataFrame(table), check_exact=True)
        assert count(project, '?r kr:step "group" ; kr:estimate ?x', "universes") == 8
        assert count(project, "?p a kr:Participant") == 3
    assert stored.results("group", run=runs[0]).outdated.all()


@pytest.mark.parametrize("merged_in", [False, True])
def test_a_newer_format_is_refused_untouched(project, monkeypatch, merged_in):
    files = table_study()
    with monkeypatch.context() as patch:
        patch.setattr(commit, "FORMAT_VERSION", 99 if merged_in else commit.FORMAT_VERSION)
        project.add("study.yaml")
    if not merged_in:
        Path("store/format").write_text("99\n")
    before = everything("store")
    for verb in (lambda p: p.run(*files), Project.verify, lambda p: p.forget("bob2"), lambda p: p.query("ASK {}")):
        with pytest.raises(Refusal, match=r"format 99.*Upgrade"):
            verb(Project())
    assert kr("runs").returncode == 2 and everything("store") == before
