import sys
import threading
from contextlib import closing

import pytest

from kr.query.index import open_view
from kr.query.jobs import Job, Reply, Status
from kr.query.worker import Worker


def job(query, timeout_s=60, max_bytes=2**20):
    return Job(query, "text/csv", "application/n-triples", timeout_s, max_bytes)


@pytest.fixture(params=["spawned", *["forked"] * (sys.platform == "linux")])
def worker(request, project):
    if request.param == "forked":
        started = Worker.forked(open_view(project.store, "current"))
    else:
        started = Worker.spawned(project.store, "current")
    with closing(started):
        yield started
    assert not started.alive


def test_a_worker_outlives_a_refusal_and_an_empty_answer_but_not_its_time_limit(worker):
    threads = threading.active_count()
    assert worker.answer(job("SELECT * { ?s ?p ?o }", max_bytes=100)).status == Status.REFUSED
    assert worker.answer(job("CONSTRUCT WHERE { <urn:nothing> ?p ?o }")) == Reply(Status.TRIPLES, b"")
    assert worker.answer(job("SELECT (1 + 1 AS ?n) {}")) == Reply(Status.RESULTS, b"n\r\n2\r\n")
    assert worker.alive
    endless = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }"
    assert worker.answer(job(endless, timeout_s=0.1)).status == Status.TIMED_OUT
    assert worker.answer(job("ASK {}")).status == Status.CRASHED
    assert threading.active_count() <= threads  # a timer that lingered would keep the next query from forking
