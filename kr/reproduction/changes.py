"""What is not the same around two runs: inputs, study, plan, code, libraries and platform."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from kr.errors import listing
from kr.ontology.catalogue import Catalogue
from kr.ontology.files import PACKAGE
from kr.ontology.hierarchy import ancestors
from kr.reproduction.compare import StageVerdict
from kr.store.record import Record
from kr.syntax.records import read_fields
from kr.terms import IRI, KR, PROV, RDFS


@dataclass(frozen=True)
class Change:
    """`kind` is input, study, parameter, method, code, library, platform, record or hypothesis.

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


def _written(value: Any) -> str:
    """As a study file would have it."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_written(member)}' for key, member in value.items())}}}"
    if isinstance(value, list):
        return _written(value[0]) if len(value) == 1 else f"[{', '.join(map(_written, value))}]"
    return str(value)


def _between(kind: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    for key in _differing(old, new):
        yield Change(
            kind,
            key,
            " → ".join("(none)" if values.get(key) is None else _written(values[key]) for values in (old, new)),
        )


def changes(before: Record, after: Record, catalogue: Catalogue) -> list[Change]:
    """All that differs around two runs, apart from their results."""
    pair = before, after
    files = [{file.path: f"sha256 {file.sha256[:12]}" for file in record.raw_files.values()} for record in pair]
    sources = [record.mapping(record.environment, KR.sourceDigests) for record in pair]
    for digests, record in zip(sources, pair, strict=True):
        digests["ontologies"] = str(record.graph.one(record.environment, KR.ontologyDigest))[:16]
    platforms = [{"system": record.graph.one(record.environment, KR.platform)} for record in pair]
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
        return {k: v for key, member in value.items() for k, v in _flat(member, f"{name}.{key}".lstrip(".")).items()}
    return {name: value}


def _study_changes(before: Record, after: Record, catalogue: Catalogue) -> Iterator[Change]:
    stated: list[Change] = []
    if before.description is not after.description:
        shape = catalogue.shape(KR.Study)
        keys = (
            _flat(read_fields(record.description, record.commit.study, shape, ("study",))) for record in (before, after)
        )
        stated = list(_between("study", *keys))
    yield from stated
    told = {change.name.partition(".")[0] for change in stated} | {"study", "id"}  # `import --as` renames a study
    for key in _differing(*(record.mapping(record.run, KR.settingDigests) for record in (before, after))):
        if key not in told:
            yield Change("study", key, "edited in the record since the run")


class _Settings(NamedTuple):
    """By key, the values that a record states, and the digests of those with which it ran. An edit sets them apart."""

    stated: dict[str, Any]
    digests: dict[str, str]


def _settings(record: Record, catalogue: Catalogue) -> dict[tuple[str, int], _Settings]:
    """By step name and variant. The plan's own settings have an empty name."""
    graph, plan = record.graph, record.graph.need(record.run, KR.plan)
    settings = read_fields(graph, plan, catalogue.shape(KR.Plan), ("analysis",))
    by_step = {("", 0): _Settings(settings, record.mapping(plan, KR.settingDigests))}
    for step in graph.subjects(KR.inPlan, plan):
        values = {"use": record.method(step, catalogue), "from": graph.one(step, KR["from"])}
        values |= {"tests": listing(sorted(graph.all(step, KR.tests)), 100) or None}
        values |= _flat(read_fields(graph, step, catalogue.shape(KR.StepWaivers), ()) or None)
        values |= {key: setting.value for key, setting in record.parameters(step, catalogue).items()}
        by_step[graph.need(step, KR.name), graph.one(step, KR.variant, 0)] = _Settings(
            values,
            record.mapping(step, KR.settingDigests),
        )
    return by_step


def _plan_changes(before: Record, after: Record, catalogue: Catalogue) -> Iterator[Change]:
    old, new = _settings(before, catalogue), _settings(after, catalogue)
    for key in {**old, **new}:
        step, variant = key
        title = f"{step} (alternative {variant})" if variant else step
        was, now = old.get(key, _Settings({}, {})), new.get(key, _Settings({}, {}))
        stated = {change.name: change.detail for change in _between("parameter", was.stated, now.stated)}
        edited = {
            name: f"edited in the record since the run; it is now {now.stated.get(name)}"
            for name in _differing(was.digests, now.digests)
        }
        # Another method has other parameters, which would only hide that.
        for name, detail in ({"use": stated["use"]} if "use" in stated else edited | stated).items():
            if name in stated or (name in was.digests and name in now.digests):
                yield Change("parameter", f"{title}.{name}".lstrip("."), detail, step or None)
    orders = [
        [
            name
            for name in dict.fromkeys(map(record.step_name, record.stages()))
            if (name, 0) in old and (name, 0) in new
        ]
        for record in (before, after)
    ]
    yield from _between("parameter", *({"order": listing(order, 100)} for order in orders))


def method_changes(before: Record, steps: Collection[str], catalogue: Catalogue, until: int) -> list[Change]:
    """The corrections to the methods of these `steps` since the run was recorded, up to the format `until`."""
    ontology, corrections = catalogue.graph, []
    for stage in before.stages():
        name, step = before.step_name(stage), before.graph.need(stage, KR.executes)
        if name not in steps:
            continue
        for kind in ancestors(ontology, before.step_class(step, catalogue)):
            corrections += [
                Change("method", name, ontology.need(node, RDFS.comment), name)
                for node in ontology.all(kind, KR.methodChange)
                if before.commit.format_version < ontology.need(node, KR.sinceFormat) <= until
            ]
    return list(dict.fromkeys(corrections))


def hypothesis_changes(before: Record, after: Record) -> list[Change]:
    """The hypotheses whose verdicts differ, by step and universe."""

    def verdicts(record: Record) -> dict[str, str]:
        graph, by_place = record.graph, {}
        for node in graph.instances(KR.Evidence):
            stage = graph.need(graph.need(node, PROV.wasGeneratedBy), KR.stage)
            where = ", ".join(filter(None, (record.step_name(stage), record.universe_name(stage))))
            by_place[f"{node.leaf} ({where})"] = str(graph.need(node, KR.verdict)).rpartition("#")[2].lower()
        return by_place

    return list(_between("hypothesis", verdicts(before), verdicts(after)))


def _source_files(kind: IRI, catalogue: Catalogue) -> set[str]:
    """The file of a step's function, and those of kr that it imports, however indirectly."""
    plugin = catalogue.types[kind].plugin if kind in catalogue.types else None
    if plugin:
        return set(plugin.sources)
    modules = [str(catalogue.graph.one(kind, KR.implementedBy, "")).partition(":")[0]]
    files = set()
    for module in modules:  # which grows as imports are found
        stem = module.replace(".", "/")
        for file in (f"{stem}.py", f"{stem}/__init__.py"):
            path = PACKAGE.parent / file
            if module.startswith("kr.") and path.is_file():
                files.add(file)
                modules += _imports(path.read_text("utf-8")) - set(modules)
    return files


def _imports(source: str) -> set[str]:
    """The modules of kr that a source file imports from, and the names that it takes, as these may be modules too."""
    imports = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module and node.module.partition(".")[0] == "kr":
            imports |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return imports


def causes(first: StageVerdict, all_changes: list[Change], after: Record, catalogue: Catalogue) -> list[Change]:
    """The changes that can explain the first difference: those that touch its step, or else those that touch all."""
    graph = after.graph
    stage = next((node for node in after.stages() if node.leaf == first.stage), None)
    if stage is None:
        return [change for change in all_changes if change.kind in ("parameter", "study")]
    kind = after.step_class(graph.need(stage, KR.executes), catalogue)
    step_files = _source_files(kind, catalogue)
    inputs = [used for execution in after.executions(stage) for used in graph.all(execution, PROV.used)]
    read = {graph.one(used, RDFS.label) for used in inputs}
    # A stage that uses nothing that another made is one that reads raw files.
    reader = not any(graph.one(used, PROV.wasGeneratedBy) for used in inputs)

    def touches(change: Change) -> bool:
        if change.kind == "code":
            return change.name in step_files or (reader and change.name.startswith("kr/readers/"))
        if change.kind == "input":
            return change.name in read
        return change.kind in ("parameter", "method", "study", "record") and change.step in (None, first.step)

    def general(change: Change) -> bool:
        elsewhere = change.name.startswith(("kr/steps/", "kr/readers/")) and change.name.endswith(".py")
        return change.step is None and not (change.kind == "code" and elsewhere)

    direct = list(filter(touches, all_changes))
    if any(change.kind == "method" for change in direct):  # which says in words what changed in the code
        return [change for change in direct if change.kind != "code"]
    return direct or list(filter(general, all_changes))
