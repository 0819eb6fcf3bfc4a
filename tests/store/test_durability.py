import errno
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from kr import Project, Refusal
from kr.store import atomic
from tests.store.test_forgetting import table_study
from tests.support import ROOT, analysis, kr


def test_verify_finds_each_altered_or_missing_file(simulated, project):
    project.run(*table_study())
    project.forget("zelda7")
    project.run(analysis({"density": {"use": "optical_density"}}), simulated, jobs=1)
    paths = [
        path for folder in ("commits", "graphs", "files", "tombstones") for path in Path("store", folder).iterdir()
    ]
    assert len({path.parent for path in paths}) == 4 and project.verify()
    for path in paths:
        content = path.read_bytes()
        path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        assert (f"{path.parent.name}/{path.name}", "altered") in {
            (f.file, f.problem) for f in Project().verify().faults
        }
        path.unlink()
        assert [fault.problem for fault in Project().verify().faults] == ["missing"], path
        path.write_bytes(content)
    assert kr("verify").returncode == 0
    project.store.commit_path(project.record().commit.digest).unlink()
    done = kr("verify")
    assert done.returncode == 1 and "missing" in done.stdout
    with pytest.raises(Refusal, match="no store here"):
        Project("mistyped").verify()


def test_a_disk_that_fills_at_any_write_leaves_the_run_whole_or_absent(monkeypatch):
    files, replacing = table_study(), atomic.replacing
    for room in count():
        project, writes = Project(f"store{room}"), count()

        @contextmanager
        def filling(*arguments, room=room, writes=writes, **options):
            with replacing(*arguments, **options) as file:
                yield file
                if next(writes) >= room:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch:
            patch.setattr(atomic, "replacing", filling)
            try:
                project.run(*files, jobs=1)
            except OSError as error:
                assert error.errno == errno.ENOSPC
        assert not list(project.store.root.rglob("*.tmp"))
        assert len(project.results("each")) == 4 if len(project.runs()) else not project.store.listed("graphs")
        if next(writes) <= room:
            break
        project.run(*files, jobs=1)
        assert project.verify() and project.results("group").n[0] == 4
    assert room > 8


def test_a_write_clears_what_killed_processes_left_and_spares_the_living(project):
    project.run(*table_study())
    strays = [Path("store", name) for name in ("graphs/.a.tmp", "cache/entries/.old.tmp", "cache/entries/.new.tmp")]
    for path in strays:
        path.write_bytes(b"half")
    os.utime(strays[1], (0, 0))
    assert project.verify()
    project.run(*table_study())
    assert [path.exists() for path in strays] == [False, False, True]


@pytest.mark.skipif(sys.platform != "linux", reason="the stress script forks")
def test_killed_writers_and_readers_lose_nothing():
    command = [sys.executable, ROOT / "tests/store/stress.py", "--kills", "12"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and json.loads(done.stdout)["kills"] == 12, done.stdout + done.stderr
