"""A step as a run recorded it: its class in the ontology, and the values of its parameters."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from kr.hypotheses.criterion import Criterion
from kr.ontology.catalogue import Catalogue, StepType
from kr.ontology.hierarchy import ancestors
from kr.runs.facts import Fact, stated
from kr.store.record import Record, Setting
from kr.syntax.records import read_fields
from kr.terms import IRI, KR, RDF, RDFS, SKOS

if TYPE_CHECKING:
    pass


class RecordedStep:
    """One line of an analysis, with its values."""

    def __init__(self, record: Record, catalogue: Catalogue, step: IRI) -> None:
        self.step = step
        self._record, self._graph = record, record.graph
        self._catalogue, self._ontology = catalogue, catalogue.graph

    @cached_property
    def kind(self) -> IRI:
        return self._record.step_class(self.step, self._catalogue)

    @cached_property
    def lineage(self) -> list[IRI]:
        """A plug-in that is not installed is known by the families that the run recorded for it."""
        kinds = [self.kind, *self._graph.all(self.step, RDF.type)]
        return list(dict.fromkeys(family for kind in kinds for family in ancestors(self._ontology, kind)))

    def is_a(self, *kinds: IRI) -> bool:
        return any(kind in self.lineage for kind in kinds)

    def inherited(self, term: IRI) -> Any:
        """What the ontology states of its class, or else of the nearest family."""
        values = (self._ontology.one(kind, term) for kind in self.lineage)
        return next((value for value in values if value is not None), None)

    @property
    def method(self) -> str:
        """What `use:` calls it."""
        return self._record.method(self.step, self._catalogue)

    @property
    def label(self) -> str:
        return self._ontology.one(self.kind, RDFS.label) or self.method

    @property
    def definition(self) -> str:
        return self._ontology.one(self.kind, SKOS.definition, "")

    @property
    def is_source(self) -> bool:
        """Whether it only reads the study's recordings or one of its tables, and is no line of the analysis."""
        return not self._graph.one(self.step, KR.inPlan)

    @cached_property
    def parameters(self) -> dict[str, Setting]:
        """Every parameter as text, with its unit and whether the analyst chose it."""
        return self._record.parameters(self.step, self._catalogue)

    @cached_property
    def type(self) -> StepType:
        """Its block in the catalogue or, for a plug-in that is not installed, that of its nearest known family."""
        known = next((kind for kind in self.lineage if kind in self._ontology.facts), KR.Step)
        return self._catalogue.types.get(known) or StepType(self._ontology, known)

    @cached_property
    def given(self) -> dict[str, Any]:
        """The parameters that have a value."""
        recorded = [self._graph.one(node, KR.name) for node in self._graph.all(self.step, KR.hasParameter)]
        return self.type.former_values(recorded) | read_fields(self._graph, self.step, self.type, ())

    def role(self, role: IRI, default: Any = None) -> Any:
        """The value of the parameter that has a role of ontologies/roles.ttl."""
        step_type = self._catalogue.types.get(self.kind)
        if step_type:
            return step_type.setting(role, self.given, default)
        # A plug-in that is not installed: the record still has the properties that it shares with kr's steps.
        values = (self._graph.one(self.step, term) for term in self._ontology.all(role, KR.playedBy))
        return next((value for value in values if value is not None and not isinstance(value, IRI)), default)

    def role_fact(self, role: IRI) -> Fact | None:
        """The value of the parameter that has a role, with its place in the record."""
        key = self.type.parameter(role)
        return self.setting(self.type.fields[key].path) if key else None

    @cached_property
    def criterion(self) -> Criterion:
        return Criterion.of_step(self.type, self.given)

    def setting(self, term: IRI) -> Fact | None:
        value = self._graph.one(self.step, term)
        return None if value is None else Fact(str(value).removesuffix(".0"), value, self.step, term)

    @property
    def alpha(self) -> Fact:
        level = self.role_fact(KR.AlphaRole) or stated(self._ontology, KR.ConventionalLevel, KR.alpha)
        assert level
        return level
