"""The question that the demo asks, and what the demo returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kr.verbs.base import Rows
from kr.verbs.running import Run

if TYPE_CHECKING:
    from kr.reproduction.reproduce import Reproduction

QUESTION = """SELECT ?region ?condition ?estimate ?p {
  ?r kr:step "group" ; kr:chromophore kr:HbO ; kr:region/rdfs:label ?region ;
     kr:condition/rdfs:label ?condition ; kr:estimate ?estimate ; kr:adjustedPValue ?p }
ORDER BY ?region ?condition"""


@dataclass
class Demo:
    folder: Path
    run: Run
    answer: Rows
    reproduction: "Reproduction"
    report: Path
