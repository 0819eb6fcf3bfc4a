"""One contract for every step of the catalogue.

A step needs a line in tests/contracts/ only if the example that kr makes up for it cannot run, or misses a mode.
"""

import json
import re
from pathlib import Path

import pytest

from kr.ontology.catalogue import catalogue
from kr.testing.contract import Example, check_declaration
from kr.testing.examples import example_analysis
from kr.testing.study import simulate_study

STEPS = {name: step for name, step in catalogue().steps.items() if name != "skip"}
WRITTEN = {path.stem: path.read_text("utf-8") for path in sorted(Path(__file__).with_name("contracts").glob("*.yaml"))}
USED = {name for text in WRITTEN.values() for name in re.findall(r"^[^#\n]*\buse: (\w+)", text, re.MULTILINE)}
EXAMPLES = WRITTEN | {name: json.dumps(example_analysis(step)) for name, step in STEPS.items() if name not in USED}


@pytest.mark.parametrize("name", STEPS)
def test_the_block_and_the_function_agree(name):
    check_declaration(STEPS[name])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return simulate_study(tmp_path_factory.mktemp("placed"), placed=True)


@pytest.fixture(scope="module", params=EXAMPLES)
def example(request, study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    (folder / "analysis.yaml").write_text(EXAMPLES[request.param], "utf-8")
    return Example.run(folder / "analysis.yaml", study, folder)


def test_inputs_stay_unchanged_and_their_order_changes_nothing(example):
    example.check_inputs_and_order()


def test_each_parameter_changes_the_cache_key(example):
    example.check_cache_keys()


def test_outputs_survive_export_and_another_process_gives_the_same_bits(example):
    example.check_reproduction()
