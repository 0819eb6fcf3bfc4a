"""How many small faults in the steps and the verdict code the tests notice. Needs cosmic-ray and coverage, and Linux.

The faults ("mutants") are cosmic-ray's. Each is put into a fork of one warm process, which runs the tests that reach
its line, quickest first, until one fails. No file is changed. Run it in a clone with no ../shared beside it.
"""

import argparse
import gc
import importlib
import json
import os
import random
import signal
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from types import CodeType, FunctionType

import coverage
import hypothesis
import parso
import pytest
from _pytest.runner import runtestprotocol
from cosmic_ray.ast import ast_nodes
from cosmic_ray.operators.provider import OperatorProvider

SOURCES = ["kr/steps", "kr/hypotheses"]
TESTS = ["tests/steps", "tests/hypotheses", "--ignore=tests/steps/hypothesis_tests/test_null_rates.py"]
SLOW_TEST_S = 3  # a test that takes more CPU time than this is left out
# One plausible slip for each operator. The rest of cosmic-ray's (`+` to `<<`, and so on) only crash.
ARITHMETIC = ["Add_Sub", "Sub_Add", "Mul_Div", "Div_Mul", "Pow_Mul", "FloorDiv_Mul", "BitAnd_BitOr", "BitOr_BitAnd"]
COMPARISONS = ["Eq_NotEq", "NotEq_Eq", "Lt_LtE", "LtE_Lt", "Gt_GtE", "GtE_Gt", "Lt_Gt", "Gt_Lt", "LtE_GtE", "GtE_LtE"]
OPERATORS = [
    *(f"ReplaceBinaryOperator_{swap}" for swap in ARITHMETIC),
    *(f"ReplaceComparisonOperator_{swap}" for swap in COMPARISONS),
    *(f"ReplaceUnaryOperator_Delete_{sign}" for sign in ("USub", "Invert", "Not")),
    *(f"Replace{swap}" for swap in ("TrueWithFalse", "FalseWithTrue", "AndWithOr", "OrWithAnd")),
    "NumberReplacer",
]
STATEMENTS = ("suite", "simple_stmt", "if_stmt", "while_stmt", "for_stmt", "with_stmt")


@dataclass
class Mutant:
    file: str
    node: int  # its place in a walk of the file's syntax tree
    operator: str
    variant: int
    line: int
    statement: tuple[int, int]  # the first and last line
    becomes: str = ""
    killed_by: str | None = None


def computes(node):
    """Whether a node is in a function's body, and in no message or annotation."""
    function = node.search_ancestor("funcdef")
    in_body = function is not None and node.start_pos >= function.children[-1].start_pos
    return in_body and not node.search_ancestor("raise_stmt", "fstring", "tfpdef")


def mutants_of(path):
    operators = {name: OperatorProvider()[name]() for name in OPERATORS}
    for index, node in enumerate(ast_nodes(parso.parse(path.read_text()))):
        if node.type in ("name", "string", "newline") or not computes(node):
            continue
        statement = node
        while statement.parent.type not in (*STATEMENTS, "funcdef"):
            statement = statement.parent
        lines = (statement.start_pos[0], statement.end_pos[0])
        for name, operator in operators.items():
            for variant, (start, _) in enumerate(operator.mutation_positions(node)):
                yield Mutant(str(path), index, name, variant, start[0], lines)


def files_of(sources):
    """The Python files among `sources`, and in the folders among them."""
    patterns = [source if source.endswith(".py") else f"{source}/**/*.py" for source in sources]
    return sorted(path for pattern in patterns for path in Path().glob(pattern))


def shuffled(sources, seed):
    """All mutants, in a random order of which any beginning gives each file its share."""
    generator, placed = random.Random(seed), []
    for path in files_of(sources):
        mutants, offset = list(mutants_of(path)), generator.random()
        generator.shuffle(mutants)
        placed += [((rank + offset) / len(mutants), mutant) for rank, mutant in enumerate(mutants)]
    return [mutant for _, mutant in sorted(placed, key=lambda pair: pair[0])]


def mutated_source(mutant):
    tree = parso.parse(Path(mutant.file).read_text())
    node = list(ast_nodes(tree))[mutant.node]
    siblings = node.parent.children
    place = next(index for index, sibling in enumerate(siblings) if sibling is node)
    siblings[place] = OperatorProvider()[mutant.operator]().mutate(node, mutant.variant)
    if node.type == "number":
        siblings[place].prefix = node.prefix
    return tree.get_code()


def code_objects(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def install(source, path, functions):
    """Give the file's loaded functions their mutated code, so that whoever imported them calls the mutant."""
    module = compile(source, path, "exec", dont_inherit=True)
    mutated = {(code.co_qualname, code.co_firstlineno): code for code in code_objects(module)}
    for function in functions:
        code = function.__code__
        if code.co_filename == path and code.co_name != "<lambda>":
            function.__code__ = mutated[code.co_qualname, code.co_firstlineno]


def forget_cached_results():
    """Importing the tests fills some of the steps' caches, which would hide a mutant behind them."""
    for name, module in list(sys.modules.items()):
        for member in vars(module).values() if name.startswith("kr.steps.") else ():
            if callable(member) and hasattr(member, "cache_clear"):
                member.cache_clear()


def in_a_fork(function, *arguments):
    """The function's result, or None if the process died."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            with os.fdopen(writer, "w") as pipe:
                json.dump(function(*arguments), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return json.loads(answer or "null")


def passes(test, following, limit_s):
    signal.signal(signal.SIGPROF, lambda *_: pytest.fail("Out of time."))
    signal.setitimer(signal.ITIMER_PROF, limit_s, 1)
    reports = runtestprotocol(test, log=False, nextitem=following)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return all(report.passed for report in reports)


class Mutation:
    """A pytest plug-in that takes over the running of the tests."""

    def __init__(self, mutants, options):
        self.mutants, self.options = mutants, options
        self.tracer = None
        self.context = ""
        self.seconds = Counter()

    def pytest_collection(self):
        hypothesis.settings.register_profile("unshrunk", hypothesis.settings(), phases=["explicit", "generate"])
        hypothesis.settings.load_profile("unshrunk")

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef):
        """A shared fixture's lines and time count for every test that uses it."""
        if not self.tracer or fixturedef.scope == "function":
            return (yield)
        name, start = f"{fixturedef.baseid}:{fixturedef.argname}", time.process_time()
        self.tracer.switch_context(name)
        try:
            return (yield)
        finally:
            self.seconds[name] = time.process_time() - start
            self.seconds[self.context] -= self.seconds[name]
            self.tracer.switch_context(self.context)

    def survey(self, tests):
        """Run each test once: the time of those that pass, the tests that reach each line, and what they import."""
        traced = [str(path.resolve()) for path in files_of(self.options.sources)]
        self.tracer = coverage.Coverage(data_file=None, include=traced)
        self.tracer.start()
        users, costs, left_out = defaultdict(list), {}, []
        for test, following in zip(tests, [*tests[1:], None], strict=True):
            self.context, start = test.nodeid, time.process_time()
            self.tracer.switch_context(test.nodeid)
            if not passes(test, following, SLOW_TEST_S):
                left_out.append(test.nodeid)
                continue
            self.seconds[test.nodeid] += time.process_time() - start
            fixtures = [definitions[-1] for definitions in test._fixtureinfo.name2fixturedefs.values()]
            contexts = [test.nodeid, *(f"{fixture.baseid}:{fixture.argname}" for fixture in fixtures)]
            costs[test.nodeid] = sum(self.seconds[context] for context in contexts)
            for context in contexts:
                users[context].append(test.nodeid)
        self.tracer.stop()
        data = self.tracer.get_data()
        reach = {
            f"{file}:{line}": [user for context in contexts for user in users[context]]
            for file in data.measured_files()
            for line, contexts in data.contexts_by_lineno(file).items()
        }
        return {"costs": costs, "reach": reach, "left_out": left_out, "modules": list(sys.modules)}

    def trial(self, mutant, source, functions, tests, costs):
        """The first test that fails with the mutant in place, or "" if none does."""
        install(source, str(Path(mutant.file).resolve()), functions)
        for test, following in zip(tests, [*tests[1:], None], strict=True):
            if not passes(test, following, 5 + 5 * costs[test.nodeid]):
                return test.nodeid
        return ""

    def quickest(self, mutant, survey):
        """The tests that reach a mutant, as far as its time allows. Each test's first case comes before any second."""
        first, last = mutant.statement
        lines = [f"{Path(mutant.file).resolve()}:{line}" for line in range(first, last + 1)]
        reaching = {name for line in lines for name in survey["reach"].get(line, [])}
        cases, turn = Counter(), {}
        for name in sorted(reaching, key=survey["costs"].get):
            cases[name.partition("[")[0]] += survey["costs"][name]
            turn[name] = cases[name.partition("[")[0]]
        spent = 0
        for name in sorted(turn, key=turn.get):
            if spent < self.options.seconds:
                yield name
            spent += survey["costs"][name]

    def pytest_runtestloop(self, session):
        from kr.ontology.catalogue import catalogue

        catalogue()
        for file in {mutant.file for mutant in self.mutants}:
            importlib.import_module(file.removesuffix(".py").replace("/", "."))
        forget_cached_results()
        saved = self.options.results.with_suffix(".survey")
        if not saved.exists():
            saved.write_text(json.dumps(in_a_fork(self.survey, session.items)))
        survey = json.loads(saved.read_text())
        for module in survey["modules"]:
            with suppress(Exception):
                importlib.import_module(module)
        functions = [thing for thing in gc.get_objects() if type(thing) is FunctionType]
        functions = [function for function in functions if (function.__module__ or "").startswith("kr.")]
        gc.freeze()
        by_name = {test.nodeid: test for test in session.items}
        with self.options.results.open("a", buffering=1) as results:
            for mutant in self.mutants:
                source = mutated_source(mutant)
                mutant.becomes = source.splitlines()[mutant.line - 1].strip()
                tests = [by_name[name] for name in self.quickest(mutant, survey)]
                killer = in_a_fork(self.trial, mutant, source, functions, tests, survey["costs"]) if tests else ""
                mutant.killed_by = "a crash" if killer is None else killer or None
                print(json.dumps(asdict(mutant) | {"tests": len(tests)}), file=results)
        return True


def survivors(path):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    return [Mutant(**{key: row[key] for key in row if key != "tests"}) for row in rows if not row["killed_by"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=lambda name: Path(name).resolve(), help="gets a line of JSON for each mutant")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sample", type=int, default=500, help="how many mutants to try")
    parser.add_argument("--seconds", type=float, default=4, help="the CPU time of tests that one mutant may get")
    parser.add_argument("--survivors-of", type=Path, help="try those of an earlier run on the same source again")
    parser.add_argument("--sources", nargs="+", default=SOURCES)
    parser.add_argument("--tests", nargs="+", default=TESTS)
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # so that the engine starts no workers
    mutants = survivors(options.survivors_of) if options.survivors_of else shuffled(options.sources, options.seed)
    print(f"{len(mutants)} mutants", flush=True)
    mutants = mutants[: options.sample]
    arguments = [*options.tests, "-q", "--tb=no", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    if pytest.main(arguments, [Mutation(mutants, options)]) > pytest.ExitCode.TESTS_FAILED:
        sys.exit("The tests could not be run.")
    for mutant in mutants:
        if not mutant.killed_by:
            print(f"{mutant.file}:{mutant.line}: {mutant.becomes}")
    print(f"{sum(bool(mutant.killed_by) for mutant in mutants)} of {len(mutants)} fail a test.")


if __name__ == "__main__":
    main()
