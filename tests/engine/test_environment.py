import ast

from kr.engine.environment import NOT_COMPUTING, computing_files, environment
from kr.ontology.files import PACKAGE


def test_no_code_that_computes_imports_code_outside_the_cache_key():
    left_out = {name.removesuffix(".py") for name in NOT_COMPUTING}
    for path in computing_files():
        if path.suffix == ".py" and path != PACKAGE / "__init__.py":
            nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
            names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
            names += [f"{n.module}.{alias.name}" for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names]
            assert not {name.split(".")[1] for name in names if name.startswith("kr.")} & left_out, path


def test_steps_and_their_data_files_count():
    counted = {"kr/engine/execution.py", "kr/steps/signal/tddr.py", "kr/steps/signal/extinction/prahl.txt"}
    assert counted <= set(environment().sources)
