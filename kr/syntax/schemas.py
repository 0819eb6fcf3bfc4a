"""JSON Schemas of study and analysis files, made from the ontology, for editors to complete and check keys."""

from typing import Any

from kr.errors import unknown
from kr.ontology.catalogue import Catalogue
from kr.ontology.lookup import Glossary
from kr.ontology.shapes import Field, Shape
from kr.terms import KR

KINDS = ("study", "analysis")
Schema = dict[str, Any]
_TYPES = {float: "number", int: "integer"}
_BOUNDS = {">=": "minimum", ">": "exclusiveMinimum", "<=": "maximum", "<": "exclusiveMaximum"}


def json_schema(kind: str, catalogue: Catalogue) -> Schema:
    if kind not in KINDS:
        raise unknown("kind of file", kind, KINDS)
    body = _value(catalogue.shape(KR.Study)) if kind == "study" else _analysis(catalogue)
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"kr {kind} file"} | body


def _map(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


def _record(properties: dict[str, Schema], required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _value(shape: Shape, examples: list[str] | None = None) -> Schema:
    if shape.options:
        return {"anyOf": [_value(option) for option in shape.options]}
    if shape.record:
        return _value(shape.record)
    if shape.member:
        single, (least, most) = _value(shape.member, examples), shape.lengths
        many = {"type": "array", "items": single, "minItems": least} | ({} if most is None else {"maxItems": most})
        return many if least > 1 else {"anyOf": [many, single]}
    if shape.entry:
        return _map(_value(shape.entry))
    if shape.fields:
        required = [key for key, field in shape.fields.items() if field.required]
        return _record({key: _field(field) for key, field in shape.fields.items()}, required)
    if shape.choices:
        return {"enum": list(shape.choices)}
    if shape.datatype is bool:
        return {"enum": [True, False, "yes", "no"]}
    if shape.datatype in _TYPES:
        return {"type": _TYPES[shape.datatype]} | {_BOUNDS[sign]: bound for sign, bound in shape.bounds.items()}
    # An editor sees `marker: 1` as a number, where kr reads text.
    return {"type": ["string", "number", "boolean"]} | ({"examples": examples} if examples else {})


def _field(field: Field) -> Schema:
    kind = field.graph.one(field.node, KR.valuesFrom)
    glossary = Glossary(field.graph, kind) if kind else None
    schema = _value(field, [glossary.label(term) for term in glossary.members] if glossary else None)
    if field.keyed:
        schema = _map({"anyOf": [schema, {"type": "null"}]})
    about = {"description": field.description + (f" In {field.unit}." if field.unit else "")}
    return schema | about | ({} if field.default is None else {"default": field.default})


def _analysis(catalogue: Catalogue) -> Schema:
    def variable(schema: Schema) -> Schema:
        varied = _record({"vary": {"type": "array", "items": schema, "minItems": 1}}, ["vary"])
        return {"anyOf": [schema, varied], "description": schema.get("description", "")}

    step = {"$ref": "#/definitions/step"}
    uses = [{"const": name, "description": step_type.definition} for name, step_type in sorted(catalogue.steps.items())]
    shared = {
        "use": {"anyOf": uses},
        "from": variable({"type": "string", "description": "The step, output or study table to read."}),
        "tests": _value(catalogue.shape(KR.Values)) | {"description": "The hypotheses to test, or all."},
        "because": {"type": "string", "description": "Why the step is there. It is recorded, and changes nothing."},
        "vary": _map(step) | {"description": "Named alternatives for this step. The first is primary."},
    } | {key: _field(field) for key, field in catalogue.shape(KR.StepWaivers).fields.items()}
    # Nothing is required of a step, as a key may stand beside its `vary` or within it.
    cases = []
    for name, step_type in catalogue.steps.items():
        parameters = {key: variable(_field(field)) for key, field in step_type.fields.items()}
        keys = _record({key: {} for key in shared} | parameters, [])
        cases.append({"if": {"properties": {"use": {"const": name}}, "required": ["use"]}, "then": keys})
    plan = _value(catalogue.shape(KR.Plan))
    return _record(plan["properties"] | {"steps": _map(step)}, [*plan["required"], "steps"]) | {
        "definitions": {"step": {"type": "object", "properties": shared, "allOf": cases}}
    }
