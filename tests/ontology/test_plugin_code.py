"""What is hashed is what runs."""

import importlib
import os
import pickle
import py_compile
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kr import Refusal
from kr.engine.environment import environment
from kr.ontology import plugins
from kr.ontology.catalogue import catalogue

STEP = '''
import pandas as pd
import kr
{top}

@kr.step
def scaled(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Scales."""
    {inside}
    return factor()
'''
HELPER = "def factor():\n    return 2\n"


@pytest.fixture(autouse=True)
def _own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ("lab", "tools", "helper", "steps")]:
        del sys.modules[name]


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def edit_unseen(name):
    """An edit that keeps the file's size and time, so that Python takes its bytecode to be current."""
    py_compile.compile(name)
    before = Path(name).stat()
    Path(name).write_text(Path(name).read_text().replace("2", "3"))
    os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))


def state(*origins):
    """The step's cache key, and what it computes."""
    step = catalogue([plugins.named(origin) for origin in origins]).step("scaled")
    return environment([step]).key, step.function(None, [])


@pytest.mark.parametrize(
    ("helper", "top", "inside"),
    [
        ("helper.py", "from helper import factor", ""),
        ("tools/deep/helper.py", "from tools.deep.helper import factor", ""),
        ("tools/helper.py", "", "from tools.helper import factor"),
        ("tools/helper.py", "import importlib; factor = importlib.import_module('tools.helper').factor", ""),
        ("lib/helper.py", "import sys; sys.path.append(__file__[:-8] + 'lib'); from helper import factor", ""),
    ],
)
def test_an_edit_to_a_helper_is_hashed_and_run_in_the_same_process(helper, top, inside):
    write("own/steps.py", STEP.format(top=top, inside=inside))
    write(f"own/{helper}", HELPER)
    first = state("own/steps.py")
    assert first[1] == 2 and state("own/steps.py") == first
    edit_unseen(f"own/{helper}")
    second = state("own/steps.py")
    assert second[1] == 3 and second[0] != first[0]


def test_an_edit_during_a_run_does_not_reach_it_and_a_worker_notices():
    write("steps.py", STEP.format(top="", inside="from helper import factor"))
    write("helper.py", HELPER)
    write("private_notes.py", "")
    step = catalogue([plugins.named("steps.py")]).step("scaled")
    assert set(step.plugin.code.texts) == {"steps.py", "steps.ttl", "helper.py"}
    edit_unseen("helper.py")
    assert step.function(None, []) == 2
    with pytest.raises(Refusal, match=r"another version of steps/helper\.py"):
        pickle.loads(pickle.dumps(step.plugin)).function(":scaled")  # noqa: S301


def test_two_plugins_keep_their_own_helpers_and_the_user_keeps_theirs():
    for folder, number in (("a", "2"), ("b", "5")):
        write(f"{folder}/steps.py", STEP.format(top="", inside="from helper import factor"))
        write(f"{folder}/helper.py", HELPER.replace("2", number))
    sys.path.insert(0, str(Path("a").resolve()))
    mine = importlib.import_module("helper")
    edit_unseen("a/helper.py")
    assert [state(f"{folder}/steps.py")[1] for folder in "aba"] == [3, 5, 3]
    assert sys.modules["helper"] is mine


def test_a_module_from_another_folder_counts_as_it_is_in_memory():
    write("own/steps.py", STEP.format(top="import helper", inside="factor = helper.factor"))
    write("elsewhere/helper.py", HELPER)
    sys.path.insert(0, str(Path("elsewhere").resolve()))
    first = state("own/steps.py")
    sys.modules["helper"].factor = lambda: 3
    second = state("own/steps.py")
    assert (first[1], second[1]) == (2, 3) and first[0] != second[0]


def test_an_installed_package_is_read_again_after_an_edit(monkeypatch):
    write("site/lab/__init__.py", STEP.format(top="from .tools.helper import factor", inside=""))
    write("site/lab/tools/helper.py", HELPER)
    write("site/lab-1.dist-info/METADATA", "Name: lab\nVersion: 1\n")
    write("site/lab-1.dist-info/entry_points.txt", "[kr.steps]\nlab = lab\n")
    sys.path.insert(0, str(Path("site").resolve()))
    monkeypatch.setattr(plugins, "installed", plugins.installed.__wrapped__)
    importlib.import_module("lab")
    first = state()
    edit_unseen("site/lab/tools/helper.py")
    second = state()
    assert (first[1], second[1]) == (2, 3) and first[0] != second[0]


@pytest.mark.parametrize(
    ("cell", "later_cell"),
    [
        (HELPER, HELPER.replace("2", "3")),
        ("K = 2\nfactor = lambda: K", "K = 3"),
        ("K = np.full(5000, 2)\nfactor = lambda: K[2500]", "K[2500] = 3"),
        ("K = pd.DataFrame({'k': [2]})\nfactor = lambda: K.k[0]", "K.loc[0, 'k'] = 3"),
        ("class C:\n k = 2\n def get(self): return self.k\nfactor = C().get", "C.k = 3"),
        ("make = lambda k: lambda: k\nfactor = make(2)", "factor = make(3)"),
        ("import functools\nfactor = functools.cache(lambda: 2)", "factor = functools.cache(lambda: 3)"),
    ],
)
def test_a_notebook_function_counts_with_all_that_it_uses(cell, later_cell):
    notebook = {"__name__": "__main__", "np": np, "pd": pd}
    exec(STEP.format(top=cell, inside=""), notebook)  # noqa: S102
    first = state(notebook["scaled"])
    exec(STEP.format(top="unrelated = 1", inside=""), notebook)  # noqa: S102
    assert state(notebook["scaled"]) == first
    exec(later_cell, notebook)  # noqa: S102
    second = state(notebook["scaled"])
    assert (first[1], second[1]) == (2, 3) and first[0] != second[0]


def test_a_value_that_cannot_be_hashed_is_never_served_from_the_cache():
    notebook = {"__name__": "__main__"}
    exec(STEP.format(top="stream = (n for n in range(9))\nfactor = lambda: next(stream)", inside=""), notebook)  # noqa: S102
    assert state(notebook["scaled"])[0] != state(notebook["scaled"])[0]


def test_the_libraries_that_a_plugin_imports_are_recorded():
    write("steps.py", STEP.format(top="", inside="import networkx"))
    assert "networkx" in environment([catalogue([plugins.named("steps.py")]).step("scaled")]).packages
