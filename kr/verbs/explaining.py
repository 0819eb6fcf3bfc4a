"""A run in plain English, and its methods section."""

from typing import TYPE_CHECKING, cast

from kr.terms import DATA, KR
from kr.verbs.base import Verbs

if TYPE_CHECKING:
    from kr.interpretation.explanation import Explanation
    from kr.interpretation.methods import Methods
    from kr.runs.recorded import RecordedRun
    from kr.verbs.lineage import Lineage


class Explaining(Verbs):
    def _recorded(self, run: object) -> "RecordedRun":
        from kr.runs.recorded import RecordedRun

        return RecordedRun(self.record(run), self.catalogue)

    def explanations(self, *, run: object = None) -> list["Explanation"]:
        """For each hypothesis, its `name`, `claim`, `verdict`, `result` and `paragraphs`; once for each step that tests it."""
        from kr.interpretation.explanation import of_hypotheses

        return of_hypotheses(self._recorded(run))

    def explained(self, thing: str | None = None, run: object = None) -> list["Explanation"]:
        """What `explain` says, as objects whose `traced()` gives the source of each number."""
        from kr.interpretation import explanation
        from kr.runs.recorded import RecordedRun

        if thing is None:
            return explanation.of_run(self._recorded(run))
        thing = thing.strip().strip("<>")
        if not thing.startswith(f"{DATA}/run/"):
            recorded = self._recorded(run)
            if thing in recorded.declared.get("hypotheses", ()):
                return [each for each in explanation.of_hypotheses(recorded) if each.name == thing]
            for stage in recorded.primary:
                for name, output in stage.outputs.items():
                    if thing in (stage.name, f"{stage.name}.{name}"):
                        return [explanation.of_step(stage, None if thing == stage.name else output)]
        record, output, row = cast("Lineage", self)._find_result(thing, run, None)
        recorded = RecordedRun(record, self.catalogue)
        result = recorded.stage(record.graph.need(output, KR.stage)).outputs[output.leaf].result(row)
        tested = [explanation.of_evidence(e) for e in recorded.evidence if e.result and e.result.iri == result.iri]
        return tested or [explanation.of_result(result, f"{result.stage.name}/{row}")]

    def explain(self, thing: str | None = None, *, run: object = None) -> str:
        """What was found, how robust and plausible it is, and how far it may be read.

        `thing` is a hypothesis, a step, `STEP/ROW` or a result's IRI. By default, the whole run is explained.
        """
        from kr.interpretation.explanation import as_text

        return as_text(self.explained(thing, run)) or "The run has no table of results to explain."

    def methods_section(self, run: object = None) -> "Methods":
        """What `methods` says, as an object whose `traced()` gives the source of each number."""
        from kr.interpretation.methods import methods

        return methods(self._recorded(run))

    def methods(self, *, run: object = None) -> str:
        """The methods section, with every parameter, exclusion and version. Blank lines part its paragraphs."""
        return str(self.methods_section(run))

    def bibtex(self, *, run: object = None) -> str:
        """The works that the methods section cites."""
        return self.methods_section(run).bibtex
