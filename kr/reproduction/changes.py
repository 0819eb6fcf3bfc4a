"""What is not the same around two runs: inputs, study, plan, code, libraries and platform."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kr.errors import listing
from kr.ontology.catalogue import Catalogue
from kr.ontology.files import PACKAGE
from kr.reproduction.compare import StageVerdict
from kr.store.record import Record
from kr.syntax.records import read_fields
from kr.terms import IRI, KR, PROV, RDFS


@dataclass(frozen=True)
class Change:
    """`kind` is input, study, parameter, code, library, platform, record or hypothesis.

    `step` is the one that it bears on, if it bears on one alone.
    """

    kind: str
    name: str
    detail: str
    step: str | None = None

    def __str__(self) -> str:
        return f"{self.kind} {self.name}: {self.detail}"


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in {**old, **new} if old.get(key) != new.get(key)]


def _between(kind: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    for key in _differing(old, new):
        yield Change(
            kind, key, " → ".join("(none)" if each.get(key) is None else str(each[key]) for each in (old, new))
        )


def changes(before: Record, after: Record, catalogue: Catalogue) -> list[Change]:
    pair = before, after
    files = [{file.path: f"sha256 {file.sha256[:12]}" for file in each.raw_files.values()} for each in pair]
    sources = [each.mapping(each.environment, KR.sourceDigests) for each in pair]
    for own, each in zip(sources, pair, strict=True):
        own["ontologies"] = str(each.graph.one(each.environment, KR.ontologyDigest))[:16]
    platforms = [{"system": each.graph.one(each.environment, KR.platform)} for each in pair]
    return [
        *_between("input", *files),
        *_study_changes(before, after, catalogue),
        *_plan_changes(before, after, catalogue),
        *_between("code", *sources),
        *_between("library", before.packages, after.packages),
        *_between("platform", *platforms),
    ]


def _flat(value: Any, name: str = "") -> dict[str, Any]:
    if isinstance(value, dict) and value:
        return {k: v for key, each in value.items() for k, v in _flat(each, f"{name}.{key}".lstrip(".")).items()}
    return {name: value}


def _study_changes(before: Record, after: Record, catalogue: Catalogue) -> Iterator[Change]:
    stated: list[Change] = []
    if before.description is not after.description:
        shape = catalogue.shape(KR.Study)
        keys = (_flat(read_fields(each.description, each.commit.study, shape, ("study",))) for each in (before, after))
        stated = list(_between("study", *keys))
    yield from stated
    told = {change.name.partition(".")[0] for change in stated} | {"study"}  # `import --as` renames a study
    for key in _differing(*(each.mapping(each.run, KR.settingDigests) for each in (before, after))):
        if key not in told:
            yield Change("study", key, "edited in the record since the run")


def _settings(record: Record, catalogue: Catalogue) -> dict[tuple[str, int], tuple[dict[str, Any], dict[str, Any]]]:
    """For the plan and each variant of each step, the values that are stated and the digests of those that ran."""
    graph, plan = record.graph, record.graph.need(record.run, KR.plan)
    settings = read_fields(graph, plan, catalogue.shape(KR.Plan), ("analysis",))
    found = {("", 0): (settings, record.mapping(plan, KR.settingDigests))}
    for step in graph.subjects(KR.inPlan, plan):
        values = {"use": record.method(step, catalogue), "from": graph.one(step, KR["from"])}
        values |= {"tests": listing(sorted(graph.all(step, KR.tests)), 100) or None}
        values |= _flat(read_fields(graph, step, catalogue.shape(KR.StepWaivers), ()) or None)
        values |= {key: each.value for key, each in record.parameters(step, catalogue).items()}
        found[graph.need(step, KR.name), graph.one(step, KR.variant, 0)] = (
            values,
            record.mapping(step, KR.settingDigests),
        )
    return found


def _plan_changes(before: Record, after: Record, catalogue: Catalogue) -> Iterator[Change]:
    old, new = _settings(before, catalogue), _settings(after, catalogue)
    for key in {**old, **new}:
        step, variant = key
        title = f"{step} (alternative {variant})" if variant else step
        (was, ran), (now, runs) = old.get(key, ({}, {})), new.get(key, ({}, {}))
        stated = {each.name: each.detail for each in _between("parameter", was, now)}
        edited = {
            name: f"edited in the record since the run; it is now {now.get(name)}" for name in _differing(ran, runs)
        }
        # Another method has other parameters, which would only bury that news.
        for name, detail in ({"use": stated["use"]} if "use" in stated else edited | stated).items():
            if name in stated or (name in ran and name in runs):
                yield Change("parameter", f"{title}.{name}".lstrip("."), detail, step or None)
    orders = [
        [name for name in dict.fromkeys(map(each.step_name, each.stages())) if (name, 0) in old and (name, 0) in new]
        for each in (before, after)
    ]
    yield from _between("parameter", *({"order": listing(each, 100)} for each in orders))


def hypothesis_changes(before: Record, after: Record) -> list[Change]:
    def verdicts(record: Record) -> dict[str, str]:
        graph, found = record.graph, {}
        for node in graph.instances(KR.Evidence):
            stage = graph.need(graph.need(node, PROV.wasGeneratedBy), KR.stage)
            where = ", ".join(filter(None, (record.step_name(stage), record.universe_name(stage))))
            found[f"{node.leaf} ({where})"] = str(graph.need(node, KR.verdict)).rpartition("#")[2].lower()
        return found

    return list(_between("hypothesis", verdicts(before), verdicts(after)))


def _source_files(kind: IRI, catalogue: Catalogue) -> set[str]:
    """The file of a step's function, and those of kr that it imports, however indirectly."""
    if kind in catalogue.types and (plugin := catalogue.types[kind].plugin):
        return set(plugin.sources)
    modules = [str(catalogue.graph.one(kind, KR.implementedBy, "")).partition(":")[0]]
    for module in modules:
        if module.startswith("kr.") and (path := PACKAGE.parent / f"{module.replace('.', '/')}.py").is_file():
            for parent, names in re.findall(r"^\s*from (kr[\w.]*) import (.*)", path.read_text("utf-8"), re.MULTILINE):
                named = [parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))]
                modules += [each for each in named if each not in modules]
    return {f"{module.replace('.', '/')}.py" for module in modules}


def causes(first: StageVerdict, found: list[Change], after: Record, catalogue: Catalogue) -> list[Change]:
    """The changes that can explain the first difference: those that touch its step, or else those that touch all."""
    graph = after.graph
    stage = next((each for each in after.stages() if each.leaf == first.stage), None)
    if stage is None:
        return [each for each in found if each.kind in ("parameter", "study")]
    kind = after.step_class(graph.need(stage, KR.executes), catalogue)
    own = _source_files(kind, catalogue)
    read = {graph.one(used, RDFS.label) for each in after.executions(stage) for used in graph.all(each, PROV.used)}
    reader = first.step.partition(".")[0] == "study"

    def touches(change: Change) -> bool:
        if change.kind == "code":
            return change.name in own or (reader and change.name.startswith("kr/readers/"))
        if change.kind == "input":
            return change.name in read
        return change.kind in ("parameter", "study", "record") and change.step in (None, first.step)

    def general(change: Change) -> bool:
        elsewhere = change.name.startswith(("kr/steps/", "kr/readers/")) and change.name.endswith(".py")
        return change.step is None and not (change.kind == "code" and elsewhere)

    return list(filter(touches, found)) or list(filter(general, found))
