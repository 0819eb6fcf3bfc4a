"""The decorator `kr.step`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, get_type_hints, overload

from kr.authoring.docstrings import read_docstring
from kr.authoring.forms import Form, read_form, short
from kr.authoring.parameters import allows_none, literal, names_column, statements
from kr.errors import Refusal
from kr.ontology.code.objects import source_of
from kr.ontology.files import ontology
from kr.ontology.hierarchy import ancestors
from kr.ontology.plugins import BLOCK
from kr.ontology.shapes import Field, Shape
from kr.terms import KR, SKOS, camel

Function = TypeVar("Function", bound=Callable[..., Any])

# A parameter that has one of these roles names a column, whether or not it is marked as kr.Column.
_COLUMN_ROLES = (KR.ComparedFactorRole, KR.CovariateRole, KR.AdjustmentRole, KR.PredictorsRole, KR.TreatmentRole)


@overload
def step(function: Function, /) -> Function: ...
@overload
def step(
    *,
    kind: str | None = None,
    takes: str | list[str] | None = None,
    gives: str | Mapping[str, str] | None = None,
    label: str | None = None,
    citation: str | None = None,
) -> Callable[[Function], Function]: ...
def step(
    function: Any = None,
    /,
    *,
    kind: str | None = None,
    takes: str | list[str] | None = None,
    gives: str | Mapping[str, str] | None = None,
    label: str | None = None,
    citation: str | None = None,
) -> Any:
    """Make a typed, documented function a step, which an analysis uses by the function's name.

    Its first argument is a `kr.Recording`, a DataFrame, or an array of the values that it tests. The others are the
    step's parameters. The function itself is returned, and can still be called as it stands.

    `kind` is a family of steps, such as "temporal filter", whose method rules then apply. `takes` and `gives` are
    kinds of data, such as "haemoglobin"; `gives` maps names to kinds if there are several outputs. `label` and
    `citation` are for reports and the methods text.
    """

    def declare(function: Function) -> Function:
        if not inspect.isfunction(function) or not function.__name__.isidentifier():
            raise Refusal('@kr.step goes on a function made with `def`. Give its options by name: kind="...".')
        try:
            hints = _hints(function)
            form = read_form(list(inspect.signature(function).parameters), hints, kind, takes, gives)
            setattr(function, BLOCK, _block(function, hints, form, label, citation))
        except Refusal as refusal:
            code = inspect.unwrap(function).__code__
            cause = f"{function.__name__} cannot be a step. {refusal.cause}"
            raise Refusal(cause, file=code.co_filename, line=code.co_firstlineno) from None
        source_of(function)  # read now, before its file can be edited
        return function

    return declare if function is None else declare(function)


def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    try:
        return get_type_hints(function, include_extras=True)
    except NameError as error:
        raise Refusal(f"Its annotations cannot be read: {error}. Import that at the top of the file.") from None


def _block(function: Any, hints: dict[str, Any], form: Form, label: str | None, citation: str | None) -> str:
    """The step in Turtle, without the prefixes."""
    graph, name = ontology(), function.__name__
    docstring = read_docstring(function.__doc__ or "")
    if not docstring.summary:
        raise Refusal("It needs a docstring, whose first paragraph says what it does.")
    lineage = [kind for parent in form.parents for kind in ancestors(graph, parent)]
    inherited = {key: field for parent in form.parents[::-1] for key, field in Shape(graph, parent).fields.items()}
    facts = {graph.one(fact, SKOS.notation): fact for fact in graph.instances(KR.StudyFact)}

    stated = [
        "a owl:Class, sh:NodeShape",
        f"rdfs:subClassOf {', '.join(map(short, form.parents))}",
        f"rdfs:label {literal(label or name.replace('_', ' '))}",
        f"skos:notation {literal(name)}",
        f"skos:definition {literal(docstring.summary)}",
        f"kr:implementedBy {literal(f':{name}')}",
        *([f"kr:calledThrough {literal(form.driver)}"] if form.driver else []),
        *([f"dcterms:bibliographicCitation {literal(citation)}"] if citation else []),
        *form.statements,
    ]
    arguments = inspect.signature(function).parameters
    for key, argument in arguments.items():
        try:
            if argument.kind not in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY):
                raise Refusal("kr passes each argument by its name, so there can be no *args, **kwargs or `/`.")
            if key in inherited and key not in form.inputs:
                _require_inherited_default(argument, inherited[key])
            elif key in facts:
                if argument.default is not argument.empty:
                    raise Refusal("kr supplies an argument of this name. Take its default away, or rename it.")
                stated.append(f"kr:reads {short(facts[key])}")
            elif key not in form.inputs:
                description = docstring.parameters.get(key, "")
                stated.append(_parameter(argument, hints.get(key), description, KR.Inference in lineage))
        except Refusal as refusal:
            raise Refusal(f"Its argument `{key}`: {refusal.cause}") from None

    # These would do nothing unless the function read them.
    unread = (KR.NullValueRole, KR.SidednessRole, *(() if form.takes_samples else (KR.OutcomeRole,)))
    paths = {path for role in unread for path in graph.all(role, KR.playedBy)}
    for key, field in inherited.items():
        if field.path in paths and key not in arguments:
            stated.append(f"sh:property [ sh:path {short(field.path)} ; sh:maxCount 0 ]")
    return f"plugin:{name} " + " ;\n    ".join(stated) + " .\n"


def _require_inherited_default(argument: inspect.Parameter, field: Field) -> None:
    if argument.default is not argument.empty and argument.default != field.default:
        raise Refusal(
            f"every step of this kind has it, with the default {field.default!r}. "
            "Give it that default or none, or rename it if you mean something else."
        )


def _parameter(argument: inspect.Parameter, annotation: Any, description: str, is_test: bool) -> str:
    key, default = argument.name, argument.default
    if annotation is None:
        raise Refusal(f"it needs a type, as in `{key}: float`.")
    if not key.isascii():
        raise Refusal("a parameter's name must be in ASCII letters, digits and underscores.")
    constraints = statements(annotation)
    if not description:
        raise Refusal(f"describe it in the docstring, with a line `{key}: ...` under `Args:`.")
    if allows_none(annotation) and default not in (None, argument.empty):
        raise Refusal("an analysis cannot set it to None, so it can only be None by default. Add a word with Literal.")

    graph, path = ontology(), KR[camel(key)]
    has_role = any(path in graph.all(role, KR.playedBy) for role in _COLUMN_ROLES)
    is_column = names_column(annotation) or (is_test and has_role)
    if is_test and is_column and not has_role:
        raise Refusal(
            "kr must know what a test does with a column, to match hypotheses to it. Call it `factor` if its levels "
            "are compared, `against` if the outcome is related to it, or `controlling` if it is held constant."
        )
    stated = [f"sh:path {short(path)}", f"sh:name {literal(key)}", *constraints]
    if is_column:
        stated.append("kr:namesColumn kr:Compared")
    if default is argument.empty and not allows_none(annotation):
        stated.append("sh:minCount 1")
    elif default not in (None, argument.empty):
        stated.append(f"sh:defaultValue {literal(default)}")
    return f"sh:property [ {' ; '.join(stated)} ;\n                  sh:description {literal(description)} ]"
