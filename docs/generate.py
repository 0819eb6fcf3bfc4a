"""Writes docs/reference and the ontology's root file, from the modules, the commands and the API. `--check` only compares."""

import argparse
import ast
import dataclasses
import inspect
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from pathlib import Path
from typing import Any

import typer

import kr
from kr.cli import app
from kr.ontology.catalogue import catalogue
from kr.ontology.files import ONTOLOGIES, modules, ontology, parse
from kr.ontology.graph import Graph
from kr.ontology.reference import parameter_table, step_table
from kr.ontology.release import release_files
from kr.runs import recorded
from kr.runs.summary import RunSummary
from kr.terms import DCTERMS, IRI, KR, OWL, RDF, RDFS, SKOS

FOLDER = Path(__file__).with_name("reference")
# The links that the diagram shows. Each term is looked up, so a renamed one stops the generator.
LINKS = """Study partOf Investigation, Study hasParticipant Participant, Study hasRecording Recording,
Study hasFactor Factor, Factor hasLevel Level, Study hasCondition Condition, Study hasRegion Region,
Region brainArea BrainArea, Study hasHypothesis Hypothesis, Study usesDevice Device, Study hasOpenThreat Threat,
Threat mitigatedBy Mitigation, Threat violates Assumption, DomainModel assumes Assumption, Step restsOn DomainModel,
Recording hasFile File, Run study Study, Run plan Plan, Step inPlan Plan, Step hasParameter Parameter,
Universe run Run, Universe hasExecution Execution, Execution executes Step, Execution recording Recording,
Exclusion execution Execution, Result run Run, Evidence result Result, Evidence hypothesis Hypothesis"""
TYPE_ALIASES = {
    "`Given`": "A study or an analysis: its file, or a mapping with the same keys",
    "`RunName`": "A `Run`, its id, or an analysis's name; None is the latest run",
    "`Folders`": "A folder, or a list of them",
}


def table(headings: str, rows: Iterable[Iterable[Any]]) -> str:
    def line(cells: Iterable[Any]) -> str:
        texts = (" ".join(str("" if cell is None else cell).split()) for cell in cells)
        return "| " + " | ".join(text.replace("|", "\\|").replace("<", "&lt;") for text in texts) + " |"

    names, body = headings.split(), [line(row) for row in rows]
    return "\n".join([line(names), "|---" * len(names) + "|", *body]) if body else ""


def steps() -> Iterator[str]:
    listed = step_table(catalogue()).records()
    yield "# Steps"
    yield " · ".join(f"[{step['step']}](#{step['step']})" for step in listed)
    for step in listed:
        yield f"## {step['step']}"
        yield step["definition"] + (f" ({step['citation']})" if step["citation"] else "")
        yield f"Takes: {step['takes']}. Gives: {step['gives']}."
        rows = (
            (f"`{name}`", takes, "required" if required else default, unit, description)
            for name, takes, default, required, unit, description in parameter_table(catalogue(), step["step"]).rows
        )
        yield table("Parameter Takes Default Unit Meaning", rows)


def _short(terms: Iterable[IRI]) -> str:
    return ", ".join(term.rpartition("#")[2] for term in terms if term.startswith(KR[""]))


def terms() -> Iterator[str]:
    graph = ontology()
    yield "# Ontology"
    yield f"`kr:` is `{KR['']}`. Each module is a Turtle file in `ontologies/` that loads on its own."
    links = [link.split() for link in LINKS.split(",")]
    for name in (name for link in links for name in link):
        if KR[name] not in graph.facts and not any(value == KR[name] for _, _, value in graph):
            sys.exit(f"The diagram names kr:{name}, which the ontology lacks.")
    arrows = [f"    {one} -- {link} --> {other}" for one, link, other in links]
    arrows += ["    Result -- prov:wasGeneratedBy --> Execution", "    Execution -- prov:used --> File"]
    yield "\n".join(["```mermaid", "flowchart LR", *arrows, "```"])
    for path in modules():
        module = Graph(parse(path))
        yield f"## {path.relative_to(ONTOLOGIES).as_posix()}"
        yield from (module.one(each, DCTERMS.title, "") for each in module.instances(OWL.Ontology))
        rows = []
        for term in (each for each in module.subjects(SKOS.definition) if each.startswith(KR[""])):
            kinds, above = graph.all(term, RDF.type), _short(graph.all(term, RDFS.subClassOf))
            plain = "property" if any(kind.endswith("Property") for kind in kinds) else "shape"
            kind = (f"class, under {above}" if above else "class") if OWL.Class in kinds else _short(kinds) or plain
            names = ", ".join([graph.one(term, RDFS.label), *graph.all(term, SKOS.altLabel)])
            rows.append((f"`kr:{_short([term])}`", kind, names, graph.one(term, SKOS.definition)))
        yield table("Term Is Names Definition", rows)


def commands(command: Any = None, name: str = "kr") -> Iterator[str]:
    command = command or typer.main.get_command(app)
    yield "# Commands" if name == "kr" else f"## {name}"
    yield command.help or ""
    rows = []
    for each in (each for each in command.params if not getattr(each, "hidden", False)):
        option = each.param_type_name == "option"
        spelt = ", ".join([*each.opts, *each.secondary_opts]) if option else each.name.upper()
        choices = type(each.default) if isinstance(each.default, Enum) else ()
        value = "|".join(map(str, choices)) or (option and each.metavar) or ""
        default = "required" if each.required else each.default or None
        rows.append((f"`{f'{spelt} {value}'.strip()}`", default, getattr(each, "help", None)))
    yield table("Argument Default Meaning", rows)
    for own, each in sorted(getattr(command, "commands", {}).items()):
        yield from commands(each, f"{name} {own}")


def questions() -> Iterator[str]:
    yield "# Saved questions"
    yield "Ask one with `kr query NAME --bind PARAMETER=VALUE`; `kr query --list NAME` prints its SPARQL."
    yield "[Querying](../querying.md) says more."
    for each in kr.Project().questions():
        yield f"## {each.name}"
        yield f"{each.description} Scope: {each.scope}."
        rows = ((f"`{p.name}`", "required" if p.required else p.default, p.description) for p in each.parameters)
        yield table("Parameter Default Meaning", rows)


def _signature(function: Callable[..., Any]) -> str:
    """With each annotation as the source spells it."""
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.args.args = [argument for argument in definition.args.args if argument.arg not in ("self", "cls")]
    returns = f" -> {ast.unparse(definition.returns)}" if definition.returns else ""
    return f"({ast.unparse(definition.args)}){returns}"


def _members(owner: type, names: Iterable[str] | None = None) -> Iterator[str]:
    """A class's fields, and its documented properties and methods."""
    if dataclasses.is_dataclass(owner):
        yield "Fields: " + ", ".join(f"`{field.name}`" for field in dataclasses.fields(owner)) + "."
    for name in dict.fromkeys(names or (name for base in reversed(owner.__mro__) for name in vars(base))):
        member = inspect.getattr_static(owner, name)
        getter = getattr(member, "fget", None) or getattr(member, "func", None)
        function = getter or getattr(member, "__func__", member)
        if not inspect.isfunction(function) or not function.__doc__ or (name.startswith("_") and name != "__init__"):
            continue
        called = owner.__name__ if name == "__init__" else f"{owner.__name__}.{name}"
        signature = _signature(function).replace("() ->", ":") if getter else _signature(function)
        yield f"### {called}"
        yield f"```text\n{called}{signature}\n```"
        yield inspect.cleandoc(function.__doc__)


def api() -> Iterator[str]:
    yield "# Python API"
    yield "[kr from Python](../python.md) shows these in use. In the signatures:"
    yield table("Type Meaning", TYPE_ALIASES.items())
    for name in sorted(kr.__all__, key=lambda name: (name not in ("Project", "Run"), name.casefold())):
        public = getattr(kr, name)
        yield f"## kr.{name}"
        if inspect.isfunction(public):
            yield f"```text\nkr.{name}{_signature(public)}\n```"
        yield inspect.cleandoc(public.__doc__ or "")
        if public is kr.Run:
            recorded_parts = ["failure", "left_out", "evidence", "primary", "all_universes"]
            yield from _members(public, [*vars(RunSummary), *vars(public), *recorded_parts])
        elif inspect.isclass(public):
            yield from _members(public)
    for part in (
        recorded.Evidence,
        recorded.Exclusion,
        recorded.Universe,
        recorded.Stage,
        recorded.Output,
        recorded.Result,
    ):
        yield f"## A run's {part.__name__}"
        yield inspect.cleandoc(part.__doc__ or "")
        yield from _members(part)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check, stale = parser.parse_args().check, []
    pages = {"steps": steps, "ontology": terms, "commands": commands, "questions": questions, "api": api}
    for name, blocks in pages.items():
        path = FOLDER / f"{name}.md"
        text = "\n\n".join(["<!-- Written by docs/generate.py. Do not edit. -->", *filter(None, blocks())]) + "\n"
        if not check:
            FOLDER.mkdir(exist_ok=True)
            path.write_text(text, "utf-8", newline="\n")
        elif not path.exists() or path.read_text("utf-8") != text:
            stale.append(path.name)
    for name, content in release_files().items():
        if not check:
            (ONTOLOGIES / name).write_bytes(content)
        elif not (ONTOLOGIES / name).exists() or (ONTOLOGIES / name).read_bytes() != content:
            stale.append(name)
    if stale:
        sys.exit(f"Out of date: {', '.join(stale)}. Run `python docs/generate.py`.")


if __name__ == "__main__":
    main()
