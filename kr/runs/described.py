"""A study's description, for what can be said or drawn without a run."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from kr.ontology.catalogue import Catalogue
from kr.ontology.graph import Graph
from kr.terms import IRI

if TYPE_CHECKING:
    from kr.planning.study import Study


@dataclass(eq=False)
class DescribedStudy:
    """A `RecordedRun` has the same members, for the study as that run read it."""

    description: Graph
    study_iri: IRI
    catalogue: Catalogue

    @cached_property
    def described(self) -> "Study":
        from kr.planning.study import read_study

        return read_study(self.description, self.study_iri, self.catalogue)
