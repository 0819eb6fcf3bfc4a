"""An analysis as the YAML file that says it."""

import io
from itertools import groupby
from typing import Any

from kr.syntax.analysis import Analysis, Step


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_plain(member) for member in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return int(value)
    return str(value) if isinstance(value, str) else value


def _body(variants: list[Step], defaults: bool) -> dict[str, Any]:
    """The YAML keys of one step, from its variants. A parameter in which they differ is written with `vary`."""
    first = variants[0]
    body: dict[str, Any] = {}
    keys = [
        {"use": step.type.name, "from": step.source}
        | step.parameters
        | {"tests": "all" if step.tests == ["all"] else step.tests or None, "waive": step.waive or None}
        | {"because": step.because}
        for step in variants
    ]
    for key in dict.fromkeys(key for variant_keys in keys for key in variant_keys):
        values = [variant_keys.get(key) for variant_keys in keys]
        question = f"{first.name}.{key}"
        if question in first.choices:
            body[key] = {
                "vary": list(
                    {step.choices.get(question): value for step, value in zip(variants, values, strict=True)}.values()
                )
            }
        # A default that depends on a varied parameter has no one value to write.
        elif values[0] is not None and all(value == values[0] for value in values):  # noqa: SIM102
            if defaults or key in first.chosen or key not in first.parameters:
                body[key] = values[0]
    return _plain(body)


def to_data(analysis: Analysis, defaults: bool = True) -> dict[str, Any]:
    """The analysis as the plain data of its YAML file.

    With `defaults`, parameters that were left at their defaults are written too, so that a change of default cannot
    affect it.
    """
    steps = {}
    for name, variants in groupby(analysis.steps, lambda step: step.name):
        options = {
            label: _body(list(alternatives), defaults)
            for label, alternatives in groupby(variants, lambda step: step.choices.get(step.name))
        }
        steps[name] = options.get(None, {"vary": options})
    return _plain({key: value for key, value in analysis.settings.items() if value is not None} | {"steps": steps})


def to_yaml(analysis: Analysis, defaults: bool = True) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.comments import CommentedMap

    def on_one_line(body: dict[str, Any]) -> CommentedMap:
        styled = CommentedMap(body)
        styled.fa.set_flow_style()
        return styled

    data, text, writer = to_data(analysis, defaults), io.StringIO(), YAML(pure=True)
    for name, body in data["steps"].items():
        options = {label: on_one_line(option) for label, option in body.get("vary", {}).items()}
        data["steps"][name] = {"vary": options} if options else on_one_line(body)
    writer.width = 10_000
    writer.dump(data, text)
    return text.getvalue()
