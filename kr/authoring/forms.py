"""Tells from a function's inputs and its return type what sort of step it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from kr.authoring.parameters import allows_none, literal
from kr.errors import Refusal, unknown
from kr.ontology.files import ontology
from kr.ontology.hierarchy import ancestors
from kr.ontology.lookup import folded
from kr.terms import IRI, KR, RDFS, SKOS

_DATA = {
    ("kr", "Recording"): "signal",
    ("kr", "Outcome"): "outcome",
    ("kr", "TestResult"): "test",
    ("pandas", "DataFrame"): "table",
    ("numpy", "ndarray"): "sample",
    ("numpy", "NDArray"): "sample",
}
_DRIVERS = "kr.steps.kit.plain_functions"


@dataclass
class Form:
    """`inputs` are the function's arguments that get data. `driver` is what kr wraps the function in, if anything."""

    inputs: list[str]
    parents: list[IRI]
    driver: str | None = None
    statements: list[str] = field(default_factory=list)
    takes_samples: bool = False


def short(term: IRI) -> str:
    return term.replace(KR[""], "kr:")


def _data_of(annotation: Any) -> str | None:
    """Which of the values of `_DATA` an annotation stands for. It goes by names, so that nothing need be imported."""
    if get_origin(annotation) in (Union, UnionType):
        annotation = next(part for part in get_args(annotation) if part is not NoneType)
    kind = get_origin(annotation) or annotation
    return _DATA.get((getattr(kind, "__module__", "").partition(".")[0], getattr(kind, "__name__", "")))


def _class_called(name: str, parent: IRI, what: str) -> IRI:
    """The class under `parent` that has this label or local name. Implemented steps are no parents."""
    graph = ontology()
    classes = [
        kind
        for kind in graph.subjects(RDFS.subClassOf)
        if parent in ancestors(graph, kind)[1:] and not graph.one(kind, KR.implementedBy)
    ]
    for kind in classes:
        names = (graph.one(kind, RDFS.label), graph.one(kind, SKOS.notation, ""), kind.removeprefix(KR[""]))
        if folded(name) in map(folded, names):
            return kind
    raise unknown(what, name, [graph.one(kind, RDFS.label) for kind in classes])


def _port(name: str, kinds: list[IRI], order: int = 0) -> str:
    stated = [f"kr:name {literal(name)}"]
    stated += [f"kr:kind {', '.join(map(short, kinds))}"] if kinds else []
    stated += [f"sh:order {order}"] if order else []
    return f"[ {' ; '.join(stated)} ]"


def read_form(
    arguments: list[str],
    hints: dict[str, Any],
    kind: str | None,
    takes: str | list[str] | None,
    gives: str | Mapping[str, str] | None,
) -> Form:
    """`hints` are the function's annotations. The last three are the options of `kr.step`."""
    taken = _data_of(hints.get(arguments[0])) if arguments else None
    if taken not in ("signal", "table", "sample"):
        raise Refusal("Its first argument must be annotated as kr.Recording, pd.DataFrame or np.ndarray.")
    given = _data_of(hints.get("return"))
    allowed = {"signal": ("signal", "table", "outcome"), "table": ("table", "test", "outcome"), "sample": ("test",)}
    if given not in allowed[taken]:
        names = {"signal": "kr.Recording", "table": "pd.DataFrame", "test": "kr.TestResult", "outcome": "kr.Outcome"}
        raise Refusal(f"Annotate what it returns, as {' or '.join(names[form] for form in allowed[taken])}.")

    if taken == "sample":
        form = _test_of_samples(arguments, hints)
    elif taken == "signal":
        form = Form(arguments[:1], [KR.SignalStep])
    elif given == "test":
        directional = "alternative" in arguments
        form = Form(arguments[:1], [KR.DirectionalTest if directional else KR.StatisticalTest], f"{_DRIVERS}:each_test")
    else:
        form = Form(arguments[:1], [KR.TableStep], None if "by" in arguments else f"{_DRIVERS}:each_group")
    if kind:
        family = _class_called(kind, KR.SignalStep if taken == "signal" else KR.TableStep, "kind of step called")
        form.parents = [family, *(parent for parent in form.parents if parent not in ancestors(ontology(), family))]
    form.statements += _ports(form, taken, given, takes, gives)
    return form


def _test_of_samples(arguments: list[str], hints: dict[str, Any]) -> Form:
    samples = [name for name in arguments[:2] if _data_of(hints.get(name)) == "sample"]
    form = Form(samples, [KR.OneOrTwoSampleTest, KR.LocationTest], "kr.steps.kit:sample_test", takes_samples=True)
    if len(samples) == 1:
        form.driver = f"{_DRIVERS}:one_sample"
        form.statements.append('kr:pairing "paired"')
    elif not allows_none(hints[samples[1]]):
        form.parents[0], form.driver = KR.TwoSampleTest, f"{_DRIVERS}:two_samples"
        form.statements.append('kr:pairing "unpaired"')
    return form


def _ports(
    form: Form, taken: str, given: str | None, takes: str | list[str] | None, gives: str | Mapping[str, str] | None
) -> list[str]:
    graph = ontology()
    lineage = [kind for parent in form.parents for kind in ancestors(graph, parent)]
    inherited_input = next(graph.one(kind, KR.takes) for kind in lineage if graph.one(kind, KR.takes))
    inherited_output = next((graph.one(kind, KR.gives) for kind in lineage if graph.one(kind, KR.gives)), None)

    kinds = graph.all(inherited_input, KR.kind)
    if takes:
        parent = KR.Signal if taken == "signal" else KR.Table
        kinds = [
            _class_called(name, parent, "kind of input") for name in ([takes] if isinstance(takes, str) else takes)
        ]
    # A driver takes the table under its usual name, whatever the function calls it.
    stated = [f"kr:takes {_port('table' if form.driver else form.inputs[0], kinds)}"]

    main = "signal" if taken == "signal" and given != "table" else "table"
    if gives:
        outputs = {main: gives} if isinstance(gives, str) else gives
        ports = [
            _port(name, [] if data == "signal" else [_class_called(data, KR.Data, "kind of output")], order)
            for order, (name, data) in enumerate(outputs.items())
        ]
        stated.append(f"kr:gives {', '.join(ports)}")
    elif taken == "signal" and main == "table":
        stated.append(f"kr:gives {_port(main, [KR.EffectTable])}")
    elif not inherited_output:
        stated.append(f"kr:gives {_port(main, [KR.ResultTable])}")
    return stated
