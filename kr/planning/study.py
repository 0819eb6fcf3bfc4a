"""A study, as its description in RDF states it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from kr.errors import Refusal, listing
from kr.ontology.catalogue import Catalogue
from kr.ontology.checking import check_fields, with_defaults
from kr.ontology.graph import Graph
from kr.planning.anatomy import read_anatomy, read_probe
from kr.planning.hypothesis import Hypothesis
from kr.readers.bids.columns import ColumnReading
from kr.syntax.file_roles import role_and_probe
from kr.syntax.marks import marks_of
from kr.syntax.records import in_order, read_entries, read_fields
from kr.terms import IRI, KR, RDF, RDFS
from kr.values.anatomy import Anatomy
from kr.values.design import ChannelPlace, Design, Factor, Membership
from kr.values.marks import Mark

# The keys whose values are single things, and never the levels of a factor.
IDENTIFYING_KEYS = ("participant", "recording", "trial")


@dataclass(frozen=True)
class SourceFile:
    """`frozen` is the content of a query's answer, which lies in the description and in no folder.

    `readings` are for the columns of a table that are not read as they stand. `keys` are the columns that a table's
    path gives, as `{participant}` does. `probe` is what `{probe}` stands for, in a recording of several.
    """

    iri: IRI
    path: str
    sha256: str
    size: int
    role: str
    probe: str = ""
    columns: tuple[str, ...] = ()
    frozen: str | None = None
    readings: tuple[ColumnReading, ...] = ()
    keys: tuple[tuple[str, str], ...] = ()

    @property
    def facts(self) -> dict[IRI, Any]:
        """What a description states of every file."""
        stated = {KR.path: self.path, KR.sha256: self.sha256, KR.size: self.size, KR.fileRole: self.role}
        return stated | {KR.probeName: self.probe or None}

    @property
    def content(self) -> tuple[str, str, str]:
        """All that a reader's result can depend on."""
        return self.role, self.probe, self.sha256


@dataclass(eq=False)
class RecordingEntry:
    """`keys` are the values of its key columns, `recording` among them. `kind` is None if it was never read.

    `absent` is the path of a file that it needs and lacks. `markers` has each marker's count.
    """

    iri: IRI
    keys: dict[str, str]
    files: list[SourceFile]
    kind: IRI | None = None
    sampling_rate: float | None = None
    absent: str | None = None
    markers: dict[str, int] = field(default_factory=dict)
    onset_interval_s: float | None = None
    without_duration: list[str] = field(default_factory=list)  # names of conditions
    marks: tuple[Mark, ...] = ()

    @property
    def name(self) -> str:
        return self.keys["recording"]


@dataclass(eq=False)
class Study:
    """`declared` holds the checked keys of the study file. Each of `tables` is the rows of its files; `curves` names some."""

    iri: IRI
    declared: dict[str, Any]
    catalogue: Catalogue
    recordings: list[RecordingEntry] = field(default_factory=list)
    covariates: list[SourceFile] = field(default_factory=list)
    tables: dict[str, list[SourceFile]] = field(default_factory=dict)
    regions: list[Membership] = field(default_factory=list)
    curves: set[str] = field(default_factory=set)
    description: Graph = field(default_factory=Graph, repr=False)

    @cached_property
    def probe(self) -> dict[str, ChannelPlace]:
        return read_probe(self.description, self.iri)

    @cached_property
    def anatomy(self) -> Anatomy:
        return read_anatomy(self.description, self.iri, self.probe, self.catalogue.graph)

    @property
    def table_files(self) -> list[SourceFile]:
        return [file for files in self.tables.values() for file in files]

    @property
    def files(self) -> list[SourceFile]:
        """Every raw file that a run may read."""
        every = [
            *(file for recording in self.recordings for file in recording.files),
            *self.covariates,
            *self.table_files,
        ]
        return list(dict.fromkeys(every))

    @cached_property
    def columns(self) -> set[str]:
        """The names of its factors, and of the columns of its tables."""
        files = (*self.covariates, *self.table_files)
        return {*self.declared.get("factors", {}), *(column for file in files for column in file.columns)}

    def require_signals(self) -> None:
        """A study can be described and planned without its signals, but not analysed."""
        if absent := [recording.absent for recording in self.recordings if recording.absent]:
            fix = "Fetch them (with DataLad, `datalad get`), or list their recordings under `exclude`."
            raise Refusal(f"Files are absent: {listing(absent, 3)}. {fix}", at=("study", "bids"))

    def _filled(self, key: str, kind: IRI) -> dict[str, dict[str, Any]]:
        shape = self.catalogue.shape(kind)
        return {
            name: with_defaults(shape, stated, ("study", key, name))
            for name, stated in self.declared.get(key, {}).items()
        }

    @cached_property
    def conditions(self) -> dict[str, dict[str, Any]]:
        filled = self._filled("conditions", KR.Condition)
        return {name: condition | {"marker": condition["marker"] or [name]} for name, condition in filled.items()}

    @cached_property
    def hypotheses(self) -> dict[str, Hypothesis]:
        return {
            name: Hypothesis(
                name,
                stated["expect"],
                where=stated["where"] or {},
                value=stated["value"],
                factor=stated["factor"],
                levels=tuple(stated["levels"] or ()),
                against=stated["against"],
                claim=stated["claim"],
            )
            for name, stated in self._filled("hypotheses", KR.Hypothesis).items()
        }

    @property
    def exclude(self) -> list[dict[str, Any]]:
        return self.declared.get("exclude", [])

    @property
    def corrections(self) -> dict[str, Any]:
        return self.declared.get("corrections", {})

    @cached_property
    def design(self) -> Design:
        # A query's answer has kr's own columns, but any other table's `area` or `hemisphere` is the study's.
        files = (file for file in (*self.covariates, *self.table_files) if not file.frozen)
        own = {*self.declared.get("factors", {}), *(column for file in files for column in file.columns)}
        own |= {key for recording in self.recordings for key in recording.keys}
        measured = tuple(
            name
            for name in self.catalogue.columns_with(KR.Measured)
            if name not in own or not self.catalogue.columns[name].yields_to_study
        )
        placeholders = (key for recording in self.recordings for key in recording.keys if key not in measured)
        reported = {
            name: condition["factors"] or {}
            for name, condition in self.conditions.items()
            if condition["role"] == "interest"
        }
        factors = [(name, factor) for name, factor in self._filled("factors", KR.Factor).items() if not factor["scale"]]
        sources = tuple(dict.fromkeys([*self.catalogue.columns_with(KR.Source), *placeholders]))
        return Design(
            factors={
                name: Factor(factor["varies"], factor["role"], tuple(factor["levels"] or ()))
                for name, factor in factors
            },
            conditions=reported,
            sources=sources,
            measured=measured,
            computed=self.catalogue.columns_with(KR.Figure),
            occasions=tuple(filter(self._is_occasion, sources)),
        )

    def _is_occasion(self, column: str) -> bool:
        """Whether a factor or a contrast names this key, and it changes within a participant."""
        factors, contrasts = self.declared.get("factors", {}), self.declared.get("contrasts", {}).values()
        if column in IDENTIFYING_KEYS or not any(column in named for named in (factors, *contrasts)):
            return False
        if varies := factors.get(column, {}).get("varies"):
            return varies == "within"
        held = {(recording.keys.get("participant"), recording.keys.get(column)) for recording in self.recordings}
        return column in self.catalogue.columns or len(held) > len({participant for participant, _ in held})


def _readings(graph: Graph, file: IRI) -> tuple[ColumnReading, ...]:
    readings = (
        ColumnReading(
            graph.need(node, KR.writtenHeading),
            graph.one(node, KR.name, ""),
            graph.one(node, KR.ageUnit, ""),
            graph.one(node, KR.holdsCodes, False),
        )
        for node in graph.all(file, KR.hasColumnReading)
    )
    return tuple(sorted(readings, key=lambda reading: reading.heading))


def _source_file(graph: Graph, node: IRI) -> SourceFile:
    role, probe = role_and_probe(graph, node)
    return SourceFile(
        node,
        path=graph.need(node, KR.path),
        sha256=graph.need(node, KR.sha256),
        size=graph.need(node, KR.size),
        role=role,
        probe=probe,
        columns=tuple(sorted(graph.all(node, KR.hasColumn))),
        frozen=graph.one(node, KR.frozenRows),
        readings=_readings(graph, node),
        keys=tuple(read_entries(graph, node, KR.hasKey).items()),
    )


def read_study(graph: Graph, iri: IRI, catalogue: Catalogue) -> Study:
    shape = catalogue.shape(KR.Study)
    declared = check_fields(shape, read_fields(graph, iri, shape, ("study",)), ("study",))
    study = Study(iri, declared, catalogue, description=graph)

    def files(owner: IRI, predicate: IRI = KR.hasFile) -> list[SourceFile]:
        return sorted((_source_file(graph, node) for node in graph.all(owner, predicate)), key=lambda file: file.path)

    for node in in_order(graph, graph.all(iri, KR.hasRecording)):
        keys = read_entries(graph, node, KR.hasKey)
        entry = RecordingEntry(
            node, keys, files(node), graph.one(node, KR.signalKind), graph.one(node, KR.samplingRate)
        )
        entry.absent, entry.onset_interval_s = graph.one(node, KR.absentSignal), graph.one(node, KR.onsetIntervalS)
        entry.without_duration = graph.all(node, KR.lacksDurationOf)
        entry.markers = {marker.leaf: graph.one(marker, RDF.value) for marker in sorted(graph.all(node, KR.hasMarker))}
        entry.marks = marks_of(graph, node)
        study.recordings.append(entry)
    study.covariates = files(iri, KR.hasCovariateFile)
    study.tables = {graph.need(node, RDFS.label): files(node) for node in graph.instances(KR.DataTable) if files(node)}
    study.curves = {graph.need(node, RDFS.label) for node in graph.instances(KR.CurveTable)}
    for region in in_order(graph, graph.all(iri, KR.hasRegion)):
        for node in in_order(graph, graph.all(region, KR.hasMembership)):
            person = graph.one(node, KR.participant)
            channel, weight = graph.need(node, KR.channel).leaf, graph.one(node, KR.sensitivityShare, 1.0)
            study.regions.append(Membership(region.leaf, channel, person and person.leaf, weight))
    return study
