"""The checks. Each raises AssertionError, and says what the step has to do."""

import copy
import inspect
import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from kr.engine.calling import APPLIED_BY_KR, call_function
from kr.engine.execution import Context
from kr.errors import Refusal, listing, unknown
from kr.ontology import plugins
from kr.ontology.catalogue import StepType, catalogue
from kr.ontology.checking import check
from kr.planning.plan import Stage
from kr.project import Project
from kr.terms import KR, SH
from kr.testing.examples import example_analysis, nested_shapes, values_out_of_range
from kr.testing.study import simulate_study
from kr.values.comparison import COMPARISON
from kr.values.recording import Recording

Plugin = str | Path | Callable[..., Any]


def check_plugin(plugin: Plugin, **settings: Mapping[str, Any]) -> None:
    """Hold each step of a plug-in to the contract, on a small simulated study.

    `plugin` is a file, a function under `@kr.step`, or the name of an installed step. A step runs with its defaults;
    give it other settings under its name, as in `check_plugin("my_steps.py", trimmed_t={"trim": 0.1})`.
    """
    if isinstance(plugin, str) and plugin in catalogue().steps:
        named, steps = [], {plugin: catalogue().step(plugin)}
    else:
        named, known = [plugin], catalogue([plugins.named(plugin)])
        steps = {name: step for name, step in known.steps.items() if step.plugin is known.plugins[-1]}
    for name in settings.keys() - steps.keys():
        raise unknown("step in this plug-in called", name, steps)
    with TemporaryDirectory(prefix="kr-") as temporary:
        study = simulate_study(Path(temporary, "study"), placed=True)
        for name, step in steps.items():
            check_declaration(step)
            analysis = Path(temporary, f"{name}.yaml")
            analysis.write_text(json.dumps(example_analysis(step, settings.get(name))), "utf-8")
            example = Example.run(analysis, study, Path(temporary, "stores", name), named)
            example.calls = [call for call in example.calls if call.stage.step.type.name == name]
            example.check_inputs_and_order()
            example.check_cache_keys()
            example.check_reproduction()


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def check_declaration(step: StepType) -> None:
    """The block describes the step, the function reads what the block declares, and the bounds hold."""
    _require(step.label and step.definition, f"{step.name} needs an rdfs:label and a skos:definition.")
    named = inspect.signature(step.function).parameters
    if not any(argument.kind is argument.VAR_KEYWORD for argument in named.values()):
        applied_by_kr = map(step.parameter, APPLIED_BY_KR)
        optional = {*applied_by_kr, *step.facts}
        if step.plugin:  # kr refuses an inherited setting that a plug-in would not read
            optional |= {
                key for key, field in step.fields.items() if field.node not in step.graph.all(step.node, SH.property)
            }
        unread, undeclared = set(step.arguments) - set(named) - optional, set(named) - set(step.arguments)
        _require(not unread, f"The function of {step.name} does not take {listing(sorted(unread))}.")
        _require(not undeclared, f"The block of {step.name} does not declare {listing(sorted(undeclared))}.")
    for key, argument in named.items():
        agrees = step.plugin and key in step.fields and argument.default == step.fields[key].default
        is_tuple = isinstance(argument.default, tuple)
        _require(
            argument.default is argument.empty or agrees or is_tuple, f"The default of {key} belongs in the block."
        )
    for key, field in step.fields.items():
        _require(field.description, f"The parameter {key} of {step.name} needs a sh:description.")
        if field.default is not None:
            check(field, field.default, (key,))
        for shape in nested_shapes(field):
            for value in values_out_of_range(shape):
                try:
                    check(shape, value, (key,))
                except Refusal:
                    continue
                raise AssertionError(f"The parameter {key} of {step.name} takes {value}, which is out of its range.")


@dataclass
class Call:
    """What a stage's function was given, the first time that it was called."""

    context: Context
    stage: Stage
    arguments: dict[str, Any]
    inputs: dict[str, Any]


@dataclass
class Example:
    """An analysis that has run in a store of its own."""

    project: Project
    study: Path
    folder: Path
    plugins: Sequence[Plugin]
    calls: list[Call]

    @classmethod
    def run(cls, analysis: Path, study: Path, folder: Path, plugins: Sequence[Plugin] = ()) -> "Example":
        project, original = Project(folder / "store", plugins=plugins), Context.call
        calls: dict[str, Call] = {}

        def noting(context: Context, stage: Stage, arguments: dict[str, Any], inputs: Any, *rest: Any) -> Any:
            if stage.inputs and stage.id not in calls:
                calls[stage.id] = Call(context, stage, arguments, copy.deepcopy(inputs()))
            return original(context, stage, arguments, inputs, *rest)

        with patch.object(Context, "call", noting):
            project.run(analysis, study, jobs=1)
        return cls(project, study, folder, plugins, list(calls.values()))

    def check_inputs_and_order(self) -> None:
        """A step leaves its inputs as they are, and gives the same for any order of their rows or channels."""
        for call in self.calls:
            step, inputs = call.stage.step.type, copy.deepcopy(call.inputs)
            outputs = call_function(step, call.arguments | inputs).outputs
            for name, value in inputs.items():
                fault = f"{step.name} changes its input '{name}'. Work on a copy."
                _require_equal(value, call.inputs[name], fault, check_exact=True)
            shuffled = {name: _reordered(value) for name, value in call.inputs.items()}
            again = call_function(step, call.arguments | shuffled).outputs
            for name, value in outputs.items():
                fault = f"'{name}' of {step.name} depends on the order of its input, or on chance without `seed`."
                _require_equal(value, again[name], fault, rtol=1e-6, atol=1e-9)

    def check_cache_keys(self) -> None:
        """Each parameter reaches the cache key."""
        for call in self.calls:
            step, arguments = call.stage.step, call.arguments
            lost = set(step.parameters) - {step.type.parameter(KR.SelectionRole)} - set(arguments)
            variants = [arguments, *(arguments | {name: "other"} for name in arguments)]
            keys = {call.context.key(call.stage, variant, None) for variant in variants}
            _require(not lost and len(keys) == len(variants), f"A parameter of {step.name} is not in its cache key.")

    def check_reproduction(self) -> None:
        """The export holds the results whole, and gives the same bits again: in another process, if that can load it."""
        export = self.project.export(self.folder / "run.ttl")
        other = Project(self.folder / "other", plugins=self.plugins)
        other.import_(export)
        record = self.project.record()
        for stage in record.stages():
            for name in (f"{stage.leaf}.{output}" for output in record.outputs(stage)):
                pd.testing.assert_frame_equal(other.results(name), self.project.results(name), check_exact=True)
        fault = "It gives other numbers when it runs again. Draw random numbers only from an argument `seed`."
        if any(map(callable, self.plugins)):
            _require(self.project.reproduce().verdict == "identical", fault)
            return
        command = [sys.executable, "-m", "kr", "--store", str(self.folder / "again"), "reproduce", str(export)]
        command += ["--data", str(self.study.parent), "--jobs", "2", *(f"--plugin={file}" for file in self.plugins)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | {"PYTHONHASHSEED": "7"})
        _require(done.stdout.endswith(": identical.\n"), f"{fault}\n{done.stdout}{done.stderr}")


def _reordered(value: Any) -> Any:
    if isinstance(value, Recording):
        return replace(value, data=value.data[::-1].copy(), channels=value.channels[::-1])
    return value.sample(frac=1, random_state=1).reset_index(drop=True)


def _in_standard_order(value: Any) -> pd.DataFrame:
    if isinstance(value, Recording):
        order = np.argsort(value.names)
        return pd.DataFrame(value.data[order].reshape(len(order), -1).T, columns=np.array(value.names)[order])
    table = pd.DataFrame(value)
    if COMPARISON in table:
        table = table.assign(**{COMPARISON: table[COMPARISON].map(repr)})
    table = table[sorted(table)].reset_index(drop=True)
    keys = table[sorted(table, key=lambda name: (name == COMPARISON, table[name].dtype.kind == "f"))]
    ordered = table.loc[keys.round(6).sort_values(list(keys)).index].reset_index(drop=True)
    # A comparison may hold a sample's mean, whose last bits depend on the order of the sum.
    decimals = r"(\.\d{6})\d+"
    return ordered.replace({COMPARISON: decimals}, {COMPARISON: r"\1"}, regex=True) if COMPARISON in table else ordered


def _require_equal(one: Any, other: Any, fault: str, **tolerance: Any) -> None:
    try:
        pd.testing.assert_frame_equal(_in_standard_order(one), _in_standard_order(other), **tolerance)
    except AssertionError as difference:
        raise AssertionError(f"{fault}\n{difference}") from None
