"""What a user waits for: each job, by command, Python and HTTP, on a small study and on three large ones.

Prints one table of seconds. Each job runs once, in the table's order, on the store that those above it have left. So
the first query pays for the index, and later analyses take their first steps from the cache. A dash is a job that is
not for that study. The published studies are the metadata in ../shared/data, all in one store, and the
examples are those of the manual.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

from harness import KR, ROOT, SHARED, environment, scratch
from studies import SIZES, write_study

from kr import Project

QUERY = 'SELECT ?r ?p { ?r kr:step "group" ; kr:adjustedPValue ?p }'
EXAMPLES = {
    "clinical-groups": "hypotheses",
    "pre-post-trial": "hypotheses",
    "infants": "activation",
    "resting-state": "connectivity",
    "parent-child": "hyperscanning",
}
# Notes on people, and on single results.
NOTES = ["target,note", *(f"sub-001,Note {n}" for n in range(900)), *(f"betas/{n},Odd" for n in range(100))]
SIMULATED, EVERY = tuple(SIZES), (*SIZES, "published")
NOT_DENSE = ("small", "many", "long")  # a table of every pair or trial of 3,000 channels is another sort of job


@dataclass
class Job:
    """`work` is a command's words, a line of Python or an address. Jobs below need one that is `basic`."""

    work: str
    studies: tuple[str, ...] = SIMULATED
    basic: bool = False


def running(analysis, studies=SIMULATED, basic=False):
    return Job(f"run {analysis} --study data", studies, basic)


COMMANDS = [
    Job("inspect data/sub-001.snirf"),
    Job("init data --output draft.yaml"),
    Job("add data", EVERY, basic=True),
    Job("check activation --study data"),
    Job("register activation --study data"),
    running("activation", basic=True),
    Job("results betas"),
    Job("why rise"),
    Job("impact sub-001"),
    Job("exclusions"),
    Job("explain"),
    Job("methods"),
    Job("report"),
    Job("figures cortex --png"),
    Job("suggest"),
    Job("annotate sub-002 --note Asleep"),
    Job("annotate left_motor --term 'precentral gyrus'"),
    Job("annotate --from notes.csv"),
    Job("terms --load data/uberon-nervous-minimal.obo", ("published",)),
    Job("query open-threats", EVERY),
    Job("query studies-by-brain-area --bind area='frontal cortex'", EVERY),
    Job("query significant-effects"),
    Job("export run.zip"),
    Job("export all.zip --with-data"),
    Job("export run.owl"),
    Job("export bids --derivatives"),
    Job("import run.zip --store other"),
    Job("reproduce run.zip --data data --store reviewer"),
    running("areas", basic=True),
    Job("diff activation areas"),
    running("hypotheses"),
    running("quality"),
    running("block-average"),
    Job("report curves.html --run block-average"),
    running("connectivity", NOT_DENSE),
    Job("report edges.html --run connectivity", NOT_DENSE),
    running("decoding", NOT_DENSE),
    running("manifold", NOT_DENSE),
    Job("run multiverse --sample 4 --study data"),
    Job("multiverse"),
    Job("runs"),
    *(Job(f"run {analysis} --study data/{example}", ("examples",)) for example, analysis in EXAMPLES.items()),
    Job("verify", EVERY),
]
PYTHON = [
    Job("run.results('betas')"),
    Job("run.signal('hb', 'sub-001').to_mne()"),
    Job("run.explain()"),
    Job("run.view().html()"),
    Job("project.query('significant-effects')"),
]
PAGES = [
    Job("/", EVERY),
    Job("/id/study/{study}", EVERY),
    Job("/id/study/{study}?figure=coverage", EVERY),
    Job("/search?q=motor", EVERY),
    Job("/id/run/{run}"),
    Job("/id/run/{run}?figure=cortex"),
    Job("/results/{run}/betas?sort=p"),
    Job("/id/run/{run}/rows/group/tests/0"),
    Job("/compare?a={run}&b={other}"),
    Job("/signals?run={run}&order=worst"),
    Job("/signals/outline?run={run}&recording=sub-001"),
    Job("/signals/traces?run={run}&recording=sub-001&layer=hb&points=50"),
    Job("/sparql?query={query}"),
]
# These change the store, so they come last. Before the edit, all runs but that of `activation` are removed.
EDIT = Job("add edited.yaml --data data", basic=True)
UPKEEP = [
    Job("forget sub-003 --dry-run"),
    Job("remove {other} --yes"),
    EDIT,
    Job("run --outdated"),
    Job("forget sub-003 --yes"),
]


def chosen(jobs, study):
    return [job for job in jobs if study in job.studies and (job.basic or re.search(options.only, job.work))]


def cpu_of_children():
    return os.times().children_user + os.times().children_system


def clocked(action, clock=None):
    """Seconds, or why there are none."""
    clock = clock or (cpu_of_children if options.cpu else time.perf_counter)
    start = clock()
    try:
        action()
    except subprocess.TimeoutExpired:
        return f">{options.limit:g}"
    except Exception as error:
        print(f"\n{getattr(error, 'stderr', None) or repr(error)}", file=sys.stderr)
        return "failed"
    return f"{clock() - start:.2f}"


def process(*words):
    quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    subprocess.run(words, env=environment(), timeout=options.limit, check=True, **quietly)


def command(words):
    process(*KR, *shlex.split(words))


def add_published():
    for study in sorted((ROOT / "examples/public").glob("*.yaml")):
        command(f"add {shlex.quote(str(study))} --data data")


@contextmanager
def site():
    with subprocess.Popen(
        [*KR, "serve", "--port", "0"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=environment()
    ) as server:
        try:
            url, opener = server.stdout.readline().strip(), build_opener(ProxyHandler({}))
            yield lambda path: opener.open(url + path, timeout=options.limit).read()
        finally:
            server.terminate()


def timings(study):
    """The name of each job, with its time."""
    is_published = study == "published"
    for job in chosen(COMMANDS, study):
        action = add_published if is_published and job.basic else lambda job=job: command(job.work)
        yield f"kr {job.work}", clocked(action)
    project, names = Project(".kr"), {"study": "on007473"}
    if study in SIZES:
        run = project.get_run("activation")
        names = {"study": run.study, "run": run.id, "other": project.get_run("areas").id, "query": quote(QUERY)}
        for job in chosen(PYTHON, study):
            program = f"import kr; project = kr.Project(); run = project.get_run('activation'); {job.work}"
            yield job.work, clocked(lambda program=program: process(sys.executable, "-c", program))
    if pages := {job.work: job.work.format(**names) for job in chosen(PAGES, study)}:
        with site() as get, ThreadPoolExecutor(8) as clients:
            for name, path in pages.items():
                yield f"GET {name}", clocked(lambda path=path: get(path), time.perf_counter)
            yield (
                "GET each of these again, by 8 clients at once",
                clocked(lambda: list(clients.map(get, [*pages.values()] * 8)), time.perf_counter),
            )
    for job in chosen(UPKEEP, study):
        if job is EDIT:
            rule = "exclude: [{where: {participant: sub-002}, reason: Asleep}]\n"
            Path("edited.yaml").write_text(Path("data/study.yaml").read_text() + rule)
            for earlier in set(project.runs()["run"]) - {names["run"]}:
                project.remove(earlier)
        yield f"kr {job.work}", clocked(lambda job=job: command(job.work.format(**names)))


def prepare(study, data):
    data.mkdir(parents=True)
    if study in SIZES:
        write_study(data, SIZES[study])
        return
    if study == "examples":
        for example in EXAMPLES:
            shutil.copytree(ROOT / "examples" / example, data / example, ignore=shutil.ignore_patterns("data"))
            process(sys.executable, data / example / "simulate.py")
        return
    shutil.copy(SHARED / "vocabularies/uberon-nervous-minimal.obo", data)
    for folder in (SHARED / "bids").iterdir():
        (data / folder.name).symlink_to(folder)
    for archive in (SHARED / "published").glob("*.tar.xz"):
        with tarfile.open(archive) as packed:
            packed.extractall(data, filter="data")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", nargs="*", default=[*EVERY, "examples"], help="by default: %(default)s")
parser.add_argument("--only", default="", metavar="REGEX", help="the jobs to time, beside those that they need")
parser.add_argument("--limit", type=float, default=120, metavar="SECONDS", help="when to give up on a job")
parser.add_argument("--cpu", action="store_true", help="time processes by their CPU, on a busy computer")
parser.add_argument(
    "--keep", type=Path, metavar="FOLDER", help="where the studies are made once, and the stores are left"
)
options = parser.parse_args()

table = {}
with scratch() as temporary:
    home = (options.keep or Path(temporary)).resolve()
    for study in options.studies:
        data, work = home / "data" / study, home / study
        if not data.exists():
            prepare(study, data)
        shutil.rmtree(work, ignore_errors=True)
        (work / ".kr").mkdir(parents=True)
        (work / "data").symlink_to(data)
        (work / "notes.csv").write_text("\n".join(NOTES))
        with chdir(work):
            for job, seconds in timings(study):
                table.setdefault(job, {})[study] = seconds
                print(f"{study}: {job}: {seconds}", file=sys.stderr, flush=True)

print(*(f"{study}: {SIZES[study]}" for study in options.studies if study in SIZES), sep="\n")
print(f"\n{'seconds':64}" + "".join(f"{study:>10}" for study in options.studies))
for job, by_study in table.items():
    print(f"{job:64}" + "".join(f"{by_study.get(study, '-'):>10}" for study in options.studies))
sys.exit(any("failed" in by_study.values() for by_study in table.values()))
