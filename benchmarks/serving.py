"""`kr serve` on the large store of questions.py: each sort of page and query, then eight clients at once.

Targets: with 2 million triples, 200 ms at the median; no error. Each request for a run, table, result or recording
names another one, so that none is answered from what the last left behind.
"""

import argparse
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from harness import KR, environment, measure, scratch

from kr import Project

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--studies", type=int, default=10, help="each has ten runs")
parser.add_argument("--keep", type=Path, help="a folder in which the large store is built once")
parser.add_argument("--repeats", type=int, default=9)
options = parser.parse_args()
opener = build_opener(ProxyHandler({}))


def get(url):
    """Milliseconds, and the status."""
    start = time.perf_counter()
    try:
        with opener.open(url) as response:
            response.read()
    except HTTPError as error:
        response = error
    return 1000 * (time.perf_counter() - start), response.status


def sparql(query):
    return "/sparql?" + urlencode({"query": query})


def paths(project):
    """By sort, `repeats` addresses."""
    runs, count = project.runs().to_dict("records"), options.repeats

    def each(pattern, first=0):
        return [pattern.format(n=n, **runs[(first * count + n) % len(runs)]) for n in range(count)]

    found = {path: [path] * count for path in ("/", "/studies", "/runs", "/hypotheses", "/ontology", "/query")}
    found |= {
        "list of tables": each("/results?page={n}"),
        "run": each("/id/run/{run}", 1),
        "run, again": each("/id/run/{run}", 1),
        "table": each("/results/{run}/betas", 2),
        "table, filtered": each("/results/{run}/betas?is.chromophore=hbo&sort=p", 2),
        "lineage": each("/id/run/{run}/rows/group/tests/0", 3),
        "study": [f"/id/study/{name}" for name in dict.fromkeys(run["study"] for run in runs)],
        "recording": [f"/id/study/study0/recording/sub-{n % 10 + 1:03}" for n in range(count)],
        "term": [f"/term/{name}" for name in ("HbO", "Result", "Study", "BandPass", "estimate")],
        "search": each("/search?q=sub-00{n}"),
        "query: a step's results": [
            sparql("""SELECT ?region ?estimate ?p { ?r kr:step "group" ; kr:chromophore kr:HbO ;
                kr:region/rdfs:label ?region ; kr:estimate ?estimate ; kr:adjustedPValue ?p }""")
        ]
        * count,
        "query: raw files": [
            sparql(f"SELECT DISTINCT ?h {{ <{iri}> (prov:wasGeneratedBy/prov:used)+/kr:sha256 ?h }}")
            for iri in each("https://w3id.org/fnirs-kr/id/run/{run}/rows/group/tests/0")
        ],
    }
    plain = [
        q for q in project.questions() if q.scope in (None, "current") and not any(p.required for p in q.parameters)
    ]
    return found | {"query: saved questions": [sparql(question.text) for question in plain]}


with scratch() as temporary:
    home = options.keep or Path(temporary)
    if not (home / "store").exists():
        builder = Path(__file__).with_name("questions.py")
        measure(sys.executable, builder, "--keep", home, "--studies", options.studies, "--only", "questions")
    command = [*KR, "--store", home / "store", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as server:
        try:
            url = server.stdout.readline().strip()
            print(f"first page, with any indexing: {get(url)[0] / 1000:.1f} s")
            counted = opener.open(url + sparql("SELECT (COUNT(*) AS ?n) { ?s ?p ?o }")).read().decode()
            print(re.search(r'"value":"(\d+)"', counted)[1], "triples")
            sorts, medians, statuses = paths(Project(home / "store")), [], []
            for sort, own in sorts.items():
                times, codes = zip(*(get(url + path) for path in own), strict=True)
                medians.append(median(times))
                statuses += codes
                print(f"{sort:<26}{medians[-1]:6.0f} ms at the median, {max(times):6.0f} at most", flush=True)
            print(f"median of the sorts {median(medians):.0f} ms; slowest sort {max(medians):.0f} ms")
            mixed = [url + own[n] for n in range(options.repeats) for own in sorts.values() if n < len(own)]
            with ThreadPoolExecutor(8) as clients:
                times, codes = zip(*clients.map(get, mixed * 2), strict=True)
            print(f"eight clients: {len(times)} requests, {median(times):.0f} ms at the median")
            errors = sum(code != 200 for code in (*statuses, *codes))
            print(f"{errors} errors")
        finally:
            server.terminate()
sys.exit(bool(errors))
