"""Wires an analysis to a study: its universes, and the stages that they share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from math import prod
from typing import NamedTuple

from kr import digest
from kr.errors import Refusal, listing, unknown
from kr.ontology.catalogue import Catalogue, Port
from kr.planning.study import Study
from kr.syntax.analysis import Analysis, Step
from kr.terms import IRI, KR, SH

MAX_UNIVERSES = 10_000


class Source(NamedTuple):
    stage: "Stage"
    output: str


@dataclass(eq=False)
class Stage:
    """A step with its inputs fixed.

    `kinds` gives each output's kind for each kind of signal that the study's files hold (None, for a table).
    A recording whose files hold one of the `bypassed` kinds enters the pipeline after this stage.
    `table` is the name of the study's table that the stage reads in, if it does.
    """

    id: str
    step: Step
    inputs: dict[str, Source]
    kinds: dict[str, dict[IRI | None, IRI]]
    per_recording: bool
    primary: bool
    bypassed: set[IRI | None] = field(default_factory=set)
    table: str | None = None

    def kind(self, output: str) -> IRI:
        return next(iter(self.kinds[output].values()))

    @property
    def upstream(self) -> list["Stage"]:
        """The stages that feed its main input, the nearest first."""
        source = next(iter(self.inputs.values()), None)
        return [source.stage, *source.stage.upstream] if source else []


@dataclass
class Universe:
    steps: tuple[Step, ...]
    stages: list[Stage]

    @property
    def choices(self) -> dict[str, str]:
        return {question: option for step in self.steps for question, option in step.choices.items()}


@dataclass(frozen=True)
class Finding:
    """A method rule that a step breaks without being refused: it warns, was waived, or has `left_out` universes."""

    rule: IRI
    step: Step
    message: str
    waiver: str | None = None
    left_out: int | None = None


@dataclass
class Plan:
    """Each stage comes after those that it reads. The first universe is the primary one."""

    analysis: Analysis
    study: Study
    stages: list[Stage]
    universes: list[Universe]
    findings: list[Finding] = field(default_factory=list)
    possible: int = 1
    # False for a recorded run, which is repeated whatever today's method rules say of it.
    enforces_rules: bool = True

    @property
    def catalogue(self) -> Catalogue:
        return self.study.catalogue


def wire(analysis: Analysis, study: Study) -> Plan:
    slots = [list(variants) for _, variants in groupby(analysis.steps, lambda step: (step.position, step.name))]
    if len({variants[0].name for variants in slots}) < len(slots) or len({v[0].position for v in slots}) < len(slots):
        raise Refusal("Two steps have the same name or position.", at=("analysis", "steps"))
    possible = prod(map(len, slots))
    if (count := min(possible, analysis.settings["sample"] or possible)) > MAX_UNIVERSES:
        cause = f"The choices make {count} universes, and the limit is {MAX_UNIVERSES}. Draw some with `sample: N`."
        raise Refusal(cause, at=("analysis", "steps"))
    wiring = _Wiring(study)
    chosen = _drawn(possible, count, analysis.settings["seed"])
    universes = [wiring.universe(_combination(slots, index), primary=index == 0) for index in chosen]
    stages = list(dict.fromkeys(stage for universe in universes for stage in universe.stages))
    return Plan(analysis, study, stages, universes, possible=possible)


def _drawn(possible: int, count: int, seed: int) -> Iterable[int]:
    """Universes by number, 0 among them. They come from a hash, so that every Python draws the same."""
    if count == possible:
        return range(possible)
    drawn, attempt = {0}, 0
    while len(drawn) < count:
        drawn.add(int(digest.of_data([seed, attempt := attempt + 1]), 16) % possible)
    return sorted(drawn)


def _combination(slots: list[list[Step]], index: int) -> tuple[Step, ...]:
    """The last step's choice changes fastest, so that neighbouring universes share the most."""
    steps = []
    for variants in reversed(slots):
        index, variant = divmod(index, len(variants))
        steps.append(variants[variant])
    return tuple(reversed(steps))


class _Wiring:
    def __init__(self, study: Study) -> None:
        self.study, self.catalogue = study, study.catalogue
        self.stage = cache(self._stage)
        self.reader = cache(self._reader)
        self.primary = True

    def universe(self, steps: tuple[Step, ...], primary: bool) -> Universe:
        self.primary = primary
        named: dict[str, Source] = {}
        stages: list[Stage] = []
        for step in steps:
            above = next(reversed(named), "study")
            sources = [self._source(step.source or above, named, step, "from")]
            if step.type.node == KR.Skip:
                named[step.name] = sources[0]
                continue
            ports = step.type.inputs
            further = {port.name: self._further_source(port, sources[0], named, step) for port in ports[1:]}
            others = [(name, source) for name, source in further.items() if source]
            stage = self.stage(step, ((ports[0].name, sources[0]), *others))
            named[step.name] = Source(stage, step.type.outputs[0].name)
            stages += [*(source.stage for source in stage.inputs.values()), stage]
        if not stages:
            raise Refusal("Every step is `skip`, so there is nothing to compute.", at=("analysis", "steps"))
        return Universe(steps, list(dict.fromkeys(stages)))

    def _further_source(self, port: Port, main: Source, named: dict[str, Source], step: Step) -> Source | None:
        """What feeds an input after the first, if anything does."""
        if self.catalogue.graph.one(port.node, KR.comesWithInput):
            beside = (output for output in main.stage.kinds if main.stage.kind(output) in port.kinds)
            return next((Source(main.stage, output) for output in beside), None)
        reference = step.parameters[port.name]
        return self._source(reference, named, step, port.name) if reference else None

    def _source(self, reference: str, named: dict[str, Source], step: Step, key: str) -> Source:
        name, _, output = reference.partition(".")
        at = (*step.at, key)
        if name == "study":
            if output and output not in self.study.tables:
                raise unknown("study table", output, self.study.tables, at)
            if not output and not self.study.recordings:
                tables = listing(f"study.{table}" for table in self.study.tables)
                raise Refusal(f"The study has no recordings. Name one of its tables with `from:` ({tables}).", at=at)
            return Source(self.reader(output), "table" if output else "signal")
        if name not in named:
            raise unknown("earlier step", name, [*named, *(f"study.{table}" for table in self.study.tables)], at)
        if output and output not in named[name].stage.kinds:
            raise unknown(f"output of {name} called", output, named[name].stage.kinds, at)
        return Source(named[name].stage, output) if output else named[name]

    def _reader(self, table: str) -> Stage:
        name = f"study.{table}" if table else "study"
        step = Step(name, -1, 0, self.catalogue.types[KR.ReadTable if table else KR.ReadRecording], {}, [])
        held: dict[IRI | None, IRI] = {
            recording.kind: recording.kind for recording in self.study.recordings if recording.kind
        }
        if not table and not held:
            raise Refusal("No recording is left to read: all are excluded or absent.", at=("study", "recordings"))
        if table:
            kind = KR.Curves if table in self.study.curves else KR.StoredTable
            return Stage(name, step, {}, {"table": {None: kind}}, False, self.primary, table=table)
        return Stage(name, step, {}, {"signal": held}, True, self.primary)

    def _stage(self, step: Step, sources: tuple[tuple[str, Source], ...]) -> Stage:
        inputs, ports = dict(sources), {port.name: port for port in step.type.inputs}
        main, first = step.type.inputs[0], sources[0][1]
        per_recording = self.catalogue.reads_signal(step.type)
        arriving = first.stage.kinds[first.output]
        bypassed = {held for held in arriving if per_recording and self._enters_later(held, main)}
        for name, source in sources:
            if per_recording and not source.stage.per_recording and source is not first:
                raise Refusal("A step that runs for each recording can only read others that do.", at=(*step.at, name))
            for held, kind in source.stage.kinds[source.output].items():
                if held not in bypassed and not any(
                    self.catalogue.is_a(kind, accepted) for accepted in ports[name].kinds
                ):
                    raise self._mismatch(step, ports[name], source, kind)
        kinds = {}
        for port in step.type.outputs:
            keeps = bypassed if self.catalogue.is_a((*port.kinds, main.kinds[0])[0], KR.Signal) else set()
            kinds[port.name] = {
                held: kind if held in keeps else self._given(port, kind) for held, kind in arriving.items()
            }
        lineage = digest.of_data([step.variant, [[source.stage.id, source.output] for source in inputs.values()]])
        identifier = step.name if self.primary else f"{step.name}.{lineage[:10]}"
        return Stage(identifier, step, inputs, kinds, per_recording, self.primary, bypassed)

    def _given(self, port: Port, arriving: IRI) -> IRI:
        # What a step makes of a study's own table is a result, though the table itself is not.
        return port.kinds[0] if port.kinds else KR.EffectTable if arriving == KR.StoredTable else arriving

    def _enters_later(self, held: IRI | None, port: Port) -> bool:
        """Whether files of this kind are already past everything that the port takes."""
        orders = [self.catalogue.graph.one(kind, SH.order) for kind in (held or KR.Table, *port.kinds)]
        return None not in orders and orders[0] > max(orders[1:])

    def _mismatch(self, step: Step, port: Port, source: Source, kind: IRI) -> Refusal:
        catalogue = self.catalogue

        def fits(kinds: tuple[IRI, ...], wanted: tuple[IRI, ...]) -> bool:
            return any(catalogue.is_a(given, other) for given in kinds for other in wanted)

        takes = " or ".join(catalogue.label(accepted) for accepted in port.kinds)
        giver = "the study's files hold" if source.stage.id == "study" else f"{source.stage.step.name} gives"
        makers = [
            maker for maker in catalogue.steps.values() if maker.outputs and fits(maker.outputs[0].kinds, port.kinds)
        ]
        bridges = [maker.name for maker in makers if fits((kind,), maker.inputs[0].kinds)]
        others = [
            f"`from: {source.stage.step.name}.{o}`"
            for o in source.stage.kinds
            if fits((source.stage.kind(o),), port.kinds)
        ]
        if source.stage.table and KR.Curves in port.kinds:
            advice = (
                " A table is curves if it has numbers in `time` and `estimate`, at five times or more for everyone."
            )
        elif bridges or not others:
            names = bridges or [maker.name for maker in makers if catalogue.is_a(maker.node, KR.SignalStep)]
            advice = f" Put {' or '.join(names[:3])} before it." if names else " Name another input with `from:`."
        else:
            advice = f" Try {' or '.join(others)}."
        return Refusal(
            f"{step.type.name} takes {takes}, but {giver} {catalogue.label(kind)}.{advice}", at=(*step.at, "use")
        )
