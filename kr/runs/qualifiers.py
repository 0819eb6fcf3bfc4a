"""What must be said beside a verdict, wherever it is shown."""

from dataclasses import dataclass

from kr.runs.multiverse import robustness
from kr.runs.recorded import Evidence
from kr.terms import KR

FEW = 10  # a smaller sample is pointed out


@dataclass(frozen=True)
class Qualifiers:
    """`n` is the test's own sample, which may be of trials, and `participants` are the study's.

    `supported` is the share of a multiverse's `universes` that support the hypothesis.
    """

    is_outdated: bool = False
    standing: str | None = None
    universes: int | None = None
    supported: float | None = None
    n: float | None = None
    participants: int | None = None

    @property
    def phrases(self) -> list[str]:
        return [*(["outdated"] if self.is_outdated else []), *filter(None, [self.standing]), *self.cautions]

    @property
    def cautions(self) -> list[str]:
        """Those of the phrases that say how much the verdict rests on."""
        said = []
        if self.universes and self.universes > 1 and self.supported is not None:
            said.append(f"supported in {round(self.supported * self.universes):,} of {self.universes:,} universes")
        if self.participants and self.participants < FEW and (self.n is None or self.n >= self.participants):
            said.append(f"only {self.participants} participant{'s' * (self.participants > 1)}")
        elif self.n is not None and self.n < FEW:
            said.append(f"a sample of only {self.n:g}")
        return said

    def __str__(self) -> str:
        return "; ".join(self.phrases)


def qualifiers_of(evidence: Evidence, is_outdated: bool) -> Qualifiers:
    run, test = evidence.stage.run, (evidence.name, evidence.stage.name)
    summary = next((summary for summary in robustness(run) if (summary["hypothesis"], summary["step"]) == test), None)
    return Qualifiers(
        is_outdated,
        evidence.standing,
        universes=summary["universes"] if summary else None,
        supported=summary["supported"] if summary else None,
        n=evidence.result.cells.get("n") if evidence.result else None,
        participants=len(run.description.all(run.study_iri, KR.hasParticipant)),
    )
