"""The step catalogue, for reading."""

from typing import TYPE_CHECKING, Any

from kr.ontology.checking import expected
from kr.terms import KR, SH
from kr.verbs.base import Rows, Verbs

if TYPE_CHECKING:
    import pandas as pd

    from kr.ontology.catalogue import Port


class Reference(Verbs):
    def _ports(self, ports: "list[Port]", named: bool) -> str:
        kinds = [" or ".join(map(self.catalogue.label, port.kinds)) or "as its input" for port in ports]
        return "; ".join(f"{port.name} ({kind})" if named else kind for port, kind in zip(ports, kinds, strict=True))

    def step_rows(self, name: str | None = None) -> Rows:
        if name is None:
            steps = [
                {
                    "step": step.name,
                    "label": step.label,
                    "takes": self._ports(step.inputs[:1], False),
                    "gives": self._ports(step.outputs, True),
                    "definition": step.definition,
                    "citation": step.citation,
                }
                for _, step in sorted(self.catalogue.steps.items())
            ]
            return Rows.of(steps, "step label takes gives definition citation")
        parameters: list[dict[str, Any]] = []
        graph = self.catalogue.graph
        for key, field in self.catalogue.step(name).fields.items():
            others = [
                f" With {graph.one(case, KR.key)}: {' or '.join(map(str, graph.all(case, SH.hasValue)))}, "
                f"the default is {graph.one(case, SH.defaultValue)}."
                for case in graph.all(field.node, KR.defaultWhen)
            ]
            about = {"parameter": key, "takes": expected(field), "default": field.default, "required": field.required}
            parameters.append(about | {"unit": field.unit, "description": field.description + "".join(others)})
        return Rows.of(parameters, "parameter takes default required unit description")

    def steps(self, name: str | None = None) -> "pd.DataFrame":
        """Every step, or one step's parameters."""
        return self.step_rows(name).frame()
