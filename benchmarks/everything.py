"""Times every command, method and step on a study and on one ten times larger, then runs each comparison with a peer.

everything.py [doors] [steps] [peers] [--cedalion PYTHON]
"""

import argparse
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import typer
from harness import KR, clock, environment, measure, scratch
from threadpoolctl import threadpool_limits

from kr import Project
from kr.cli import app
from kr.terms import KR as TERMS
from kr.terms import PROV, RDF

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
from tests.support import simulate_study  # noqa: E402

QUERY = "SELECT ?r ?p { ?r a kr:Result ; kr:adjustedPValue ?p }"
# A command's words, then the same call in Python. Each side has a folder and a store of its own.
DOORS = [
    ("--help", None),
    ("inspect data/p1/a.snirf", lambda p: p.inspect("data/p1/a.snirf")),
    ("init data --output draft.yaml", lambda p: p.init("data", output="draft.yaml")),
    ("check activation --study data/study.yaml", lambda p: p.check("activation", "data/study.yaml")),
    ("add data/study.yaml", lambda p: p.add("data/study.yaml")),
    ("register activation --study data/study.yaml", lambda p: p.register("activation", "data/study.yaml")),
    ("run multiverse --study data/study.yaml --sample 4", lambda p: p.run("multiverse", "data/study.yaml", sample=4)),
    ("multiverse", lambda p: p.multiverse()),
    (
        "run activation --study data/study.yaml --no-cache",
        lambda p: p.run("activation", "data/study.yaml", cache=False),
    ),
    ("runs", lambda p: p.runs()),
    ("results betas", lambda p: p.results("betas")),
    ("exclusions", lambda p: p.exclusions()),
    ("query QUERY", lambda p: p.query(QUERY)),
    ("query QUERY --format csv", lambda p: p.query(QUERY)),
    ("why group/0", lambda p: p.why("group/0")),
    ("impact p1", lambda p: p.impact("p1")),
    ("diff multiverse activation", lambda p: p.diff("multiverse", "activation")),
    ("analysis", lambda p: p.analysis()),
    ("explain", lambda p: p.explain()),
    ("methods", lambda p: p.methods()),
    ("suggest", lambda p: p.suggest()),
    ("figures", lambda p: p.figures()),
    ("report report.html", lambda p: p.report("report.html")),
    ("export run.zip", lambda p: p.export("run.zip")),
    ("export bids --derivatives", lambda p: p.export("bids", derivatives=True)),
    ("import run.zip --store other", lambda _: Project("other").import_("run.zip")),
    ("reproduce", lambda p: p.reproduce()),
    ("verify", lambda p: p.verify()),
    ("forget p1 --yes", lambda p: p.forget("p1")),
    ("steps", lambda p: p.steps()),
    ("terms", lambda p: p.terms()),
    ("schema study", lambda p: p.schema("study")),
    ("demo", lambda p: p.demo()),
]


def doors(studies):
    untimed = set(typer.main.get_command(app).commands) - {words.split()[0] for words, _ in DOORS}
    print(f"Commands that need a server, and are not timed here: {', '.join(sorted(untimed))}. See serving.py.")
    times = {words: [] for words, _ in DOORS}
    for door, study in ((door, study) for door in ("command", "Python") for study in studies):
        with scratch() as folder:
            os.chdir(folder)
            Path("data").symlink_to(study.parent)
            project = Project(".kr")
            for words, call in DOORS:
                if door == "command":
                    times[words].append(measure(*KR, *(QUERY if w == "QUERY" else w for w in words.split())).seconds)
                elif call:
                    times[words].append(clock(lambda call=call, project=project: call(project), 1))
            os.chdir(HERE)
    print(f"{'seconds':52} command    × 10  Python    × 10")
    for words, own in times.items():
        print(f"{words:52}" + "".join(f"{each:8.2f}" for each in own))


def steps(studies):
    """A run records when each execution began and ended. The first pass loads the libraries."""
    times = [Counter(), Counter(), Counter()]
    for study, own in zip([studies[0], *studies], times, strict=True):
        for example in sorted((HERE.parent / "tests/contracts").glob("*.yaml")):
            with scratch() as folder:
                project = Project(folder)
                project.run(example, study, jobs=1, cache=False)
                graph, spent = project.record().graph, Counter()
                for node in graph.instances(TERMS.Execution):
                    took = graph.one(node, PROV.endedAtTime) - graph.one(node, PROV.startedAtTime)
                    spent[graph.one(node, TERMS.executes)] += took.total_seconds()
                for step, seconds in spent.items():
                    kind = next(
                        project.catalogue.types[each]
                        for each in graph.all(step, RDF.type)
                        if each in project.catalogue.types
                    )
                    own[kind.name or kind.label] = max(own[kind.name or kind.label], seconds)
    print(f"{'seconds, slowest example':30}   small    × 10")
    for name, large in times[2].most_common():
        print(f"{name:30}{times[1][name]:8.3f}{large:8.3f}")


def peers(cedalion):
    scripts = (
        "defaults multiverse reading reproduce statistics_speed many_models dependence query questions report serving"
    )
    for words in [
        *([name] for name in scripts.split()),
        *([["steps", "--cedalion", cedalion], ["ar_irls", cedalion]] if cedalion else []),
    ]:
        print(f"\n{words[0]}.py", flush=True)
        subprocess.run([sys.executable, f"{words[0]}.py", *words[1:]], cwd=HERE, env=environment(), check=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=["doors", "steps", "peers"])
parser.add_argument("--cedalion", metavar="PYTHON", help="The Python of an environment with Cedalion.")
options = parser.parse_args()
with scratch() as small, scratch() as large, threadpool_limits(1):
    sizes = [simulate_study(Path(small)), simulate_study(Path(large), times=10)]
    for part in options.parts:
        peers(options.cedalion) if part == "peers" else {"doors": doors, "steps": steps}[part](sizes)
