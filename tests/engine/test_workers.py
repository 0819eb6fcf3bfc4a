import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from distributed import Client, LocalCluster

from kr import Project, Refusal
from tests.support import FIRST_LEVEL, analysis, need


def cache_files(project):
    return [path for path in (project.store.root / "cache").glob("*/*") if not path.name.startswith(".")]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.usefixtures("dask_threads")
def test_a_cluster_gives_the_same_bits_even_when_a_worker_is_killed_and_refuses_other_code(simulated, project):
    local = Project("local")
    local.run("activation", simulated)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        victim, killed = min(client.run(os.getpid).values()), []

        def kill():
            wait_until(lambda: len(cache_files(project)) > 30)
            killed.append(not project.store.commits())
            os.kill(victim, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)

        (killer := threading.Thread(target=kill)).start()
        project.run("activation", simulated, scheduler=cluster.scheduler_address)
        killer.join()
        assert killed == [True]
        pd.testing.assert_frame_equal(project.results("betas"), local.results("betas"), check_exact=True)

        def age_numpy():
            from kr.engine.environment import environment

            environment().packages["numpy"] = "0"

        client.run(age_numpy)
        with pytest.raises(Refusal, match="differs from this machine in numpy"):
            project.run("activation", simulated, scheduler=cluster.scheduler_address)


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_abandons_running_steps_and_records_nothing(simulated, project, tmp_path, jobs):
    need(os.name != "nt", "POSIX signals")
    (tmp_path / "slow.py").write_text(
        "import pathlib, time\ndef slow(signal):\n    pathlib.Path('begun').touch()\n    time.sleep(600)"
    )
    (tmp_path / "slow.ttl").write_text(
        "<a:Slow> <http://www.w3.org/2000/01/rdf-schema#subClassOf> <https://w3id.org/fnirs-kr#SignalStep> ; "
        '<http://www.w3.org/2004/02/skos/core#notation> "slow" ; <https://w3id.org/fnirs-kr#implementedBy> "slow:slow" .'
    )
    command = [
        "run",
        analysis({"wait": {"use": "slow"}}),
        "--study",
        simulated,
        "--plugin",
        "slow.ttl",
        "--jobs",
        str(jobs),
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "kr", *command],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        wait_until((tmp_path / "begun").exists)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == b"Interrupted.\n" and process.returncode == 130
    assert not project.store.commits()


@pytest.mark.usefixtures("cached_signals")
def test_the_cache_keeps_under_its_cap_and_results_do_not_change(simulated, project, monkeypatch):
    first = project.run(analysis(FIRST_LEVEL), simulated)
    assert sum(path.stat().st_size for path in cache_files(project)) > 1e6
    monkeypatch.setenv("KR_CACHE_GB", "0.0005")
    for _ in range(2):
        project.run(analysis(FIRST_LEVEL), simulated)
        assert 0 < sum(path.stat().st_size for path in cache_files(project)) <= 5e5
    pd.testing.assert_frame_equal(project.results("betas"), project.results("betas", run=first), check_exact=True)


def test_threads_give_the_bits_that_processes_do(simulated, project):
    """Away from the main thread kr does not fork, as it does not on macOS or Windows."""
    first = project.run("activation", simulated, jobs=2, cache=False)
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(project.run, "activation", simulated, jobs=3, cache=False).result()
    pd.testing.assert_frame_equal(*(project.results("betas", run=run) for run in (first, second)), check_exact=True)
