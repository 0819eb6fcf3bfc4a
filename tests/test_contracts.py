"""One contract for every step of the catalogue."""

import copy
import inspect
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kr import Project, Recording, Refusal
from kr.engine.execution import Context
from kr.ontology.catalogue import catalogue
from kr.ontology.checking import check
from kr.syntax.files import open_analysis
from kr.values.outcome import Outcome
from tests.support import kr

STEPS = {name: step for name, step in catalogue().steps.items() if name != "skip"}
EXAMPLES = sorted(Path(__file__).with_name("contracts").glob("*.yaml"))


@pytest.mark.parametrize("name", STEPS)
def test_signature_matches_shape(name):
    step = STEPS[name]
    parameters = inspect.signature(step.function).parameters
    assert set(parameters) == set(step.arguments)
    assert all(each.default is each.empty for each in parameters.values()), "defaults belong in the ontology"
    assert step.definition and all(field.description for field in step.fields.values())


def shapes(shape):
    yield shape
    for inner in (*shape.options, *filter(None, [shape.member])):
        yield from shapes(inner)


@pytest.mark.parametrize("name", STEPS)
def test_defaults_are_accepted_and_values_just_outside_bounds_refused(name):
    for key, field in STEPS[name].fields.items():
        if field.default is not None:
            check(field, field.default, (key,))
        for shape in shapes(field):
            for sign, bound in shape.bounds.items():
                way = -1 if ">" in sign else 1
                beyond = bound + way if shape.datatype is int else math.nextafter(bound, way * math.inf)
                with pytest.raises(Refusal, match="out of range"):
                    check(shape, beyond if "=" in sign else bound, (key,))


def test_every_step_has_an_example():
    used = set()
    for path in EXAMPLES:
        with open_analysis(path, catalogue()) as analysis:
            used |= {step.type.name for step in analysis.steps}
    assert set(STEPS) <= used


@pytest.fixture(scope="module", params=EXAMPLES, ids=lambda path: path.stem)
def example(request, simulated, tmp_path_factory):
    """A project in which the example has run, and the first call that each of its stages made."""
    project, calls, original = Project(tmp_path_factory.mktemp("store")), {}, Context.call

    def noting(context, stage, arguments, inputs, *rest):
        if stage.inputs:
            calls.setdefault(stage.id, (context, stage, arguments, inputs()))
        return original(context, stage, arguments, inputs, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Context, "call", noting)
        project.run(request.param, simulated, jobs=1)
    return project, list(calls.values())


def reordered(value):
    if isinstance(value, Recording):
        return replace(value, data=value.data[::-1].copy(), channels=value.channels[::-1])
    return value.sample(frac=1, random_state=1).reset_index(drop=True)


def comparable(value):
    if isinstance(value, Recording):
        order = np.argsort(value.names)
        return pd.DataFrame(value.data[order].reshape(len(order), -1).T, columns=np.array(value.names)[order])
    table = pd.DataFrame(value)
    table = table[sorted(table)].reset_index(drop=True)
    keys = table[sorted(table, key=lambda name: table[name].dtype.kind == "f")]
    return table.loc[keys.round(6).sort_values(list(keys)).index].reset_index(drop=True)


def test_inputs_stay_unchanged_and_their_order_changes_nothing(example):
    for _, stage, arguments, inputs in example[1]:
        before, results = copy.deepcopy(inputs), []
        for given in (inputs, {name: reordered(value) for name, value in inputs.items()}):
            result = stage.step.type.function(**arguments | given)
            results.append(result.outputs if isinstance(result, Outcome) else {"only": result})
        for name, value in inputs.items():
            pd.testing.assert_frame_equal(comparable(value), comparable(before[name]), check_exact=True, obj=stage.id)
        for name, value in results[0].items():
            pd.testing.assert_frame_equal(
                comparable(value), comparable(results[1][name]), rtol=1e-6, atol=1e-9, obj=f"{stage.id}.{name}"
            )


def test_each_parameter_changes_the_cache_key(example):
    for context, stage, arguments, _ in example[1]:
        assert set(stage.step.parameters) - {"where"} <= set(arguments)
        keys = {context.key(stage, arguments | {name: "other"}, None) for name in arguments}
        assert len(keys | {context.key(stage, arguments, None)}) == len(arguments) + 1


def test_outputs_survive_export_and_another_process_gives_the_same_bits(example, simulated):
    project = example[0]
    done = kr("reproduce", project.export("run.ttl"), "--data", simulated.parent, "--jobs", 2, PYTHONHASHSEED="7")
    assert done.returncode == 0 and done.stdout.endswith(": identical.\n"), done.stdout + done.stderr
    other, record = Project("other"), project.record()
    other.import_("run.ttl")
    for stage in record.stages():
        for name in (f"{stage.leaf}.{output}" for output in record.outputs(stage)):
            pd.testing.assert_frame_equal(other.results(name), project.results(name), check_exact=True)
