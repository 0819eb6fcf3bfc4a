"""The code of a run's plug-ins, as text in its record. It is there to be read: nothing ever loads it."""

from collections.abc import Iterable
from dataclasses import dataclass

from kr.ontology.catalogue import StepType
from kr.ontology.graph import Graph
from kr.terms import IRI, KR


@dataclass(frozen=True)
class CodeFile:
    """A plug-in's Python source or Turtle block, as it was when the run was made."""

    name: str
    text: str


def write_step_code(graph: Graph, run: IRI, steps: Iterable[StepType]) -> None:
    texts: dict[str, str] = {}
    for plugin in dict.fromkeys(step.plugin for step in steps if step.plugin):
        for name, text in plugin.code.texts.items():
            while texts.get(name, text) != text:  # two plug-ins may each have a helpers.py
                name = f"other/{name}"
            texts[name] = text
    for name, text in texts.items():
        facts = {KR.name: name, KR.sourceText: text, KR.run: run}
        graph.describe(run.child("code", name), KR.SourceCode, name, facts)


def read_step_code(graph: Graph) -> list[CodeFile]:
    nodes = graph.instances(KR.SourceCode)
    files = [CodeFile(str(graph.need(node, KR.name)), str(graph.need(node, KR.sourceText))) for node in nodes]
    return sorted(files, key=lambda file: file.name)
