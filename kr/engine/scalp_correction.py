"""Keeps a group analysis from mixing recordings whose scalp signal was removed with others that still hold it.

The two differ by the scalp's response, which a test would take for a difference between people. Only the run can
tell, as it is the quality steps that leave a recording without a short channel.
"""

from dataclasses import dataclass, field

import numpy as np

from kr.engine.execution import Context
from kr.engine.recorder import Executions
from kr.errors import listing
from kr.planning.columns import resolve_by
from kr.planning.plan import Source, Stage
from kr.planning.study import RecordingEntry
from kr.terms import KR
from kr.values.packing import Columns, length
from kr.values.selection import selected


@dataclass
class ScalpCorrections:
    """For each stage that can regress out short channels, whether it did so in each recording."""

    context: Context
    regressed: dict[Stage, dict[RecordingEntry, bool]] = field(default_factory=dict)

    def see(self, stage: Stage, executions: Executions) -> None:
        key = stage.step.type.parameter(KR.ScalpRegressorsRole)
        settled = {
            recording: execution.outcome.notes[key] != "none"
            for recording, execution in executions
            if recording and key in execution.outcome.notes
        }
        if settled:
            self.regressed[stage] = settled

    def objection(self, stage: Stage, tables: dict[Source, Columns]) -> str | None:
        """Why the stage must not analyse its main input, one of `tables`, with the remedies; None if it may."""
        regressing = [earlier for earlier in stage.upstream if earlier in self.regressed]
        if not regressing or not {KR.Inference, KR.Regression, KR.Clustering}.intersection(stage.step.type.lineage):
            return None
        reached = [recording for recording in self.regressed[regressing[0]] if self._arrives(recording, stage)]
        corrected = [
            recording for recording in reached if any(self.regressed[earlier].get(recording) for earlier in regressing)
        ]
        uncorrected = [recording for recording in reached if recording not in corrected]
        if not corrected or not uncorrected:
            return None
        results_of = self._results_fed(stage, tables[next(iter(stage.inputs.values()))], reached)
        of_corrected = set().union(*(results_of[recording] for recording in corrected))
        names = [recording.name for recording in uncorrected if results_of[recording] & of_corrected]
        if not names:
            return None
        step = regressing[0].step
        return (
            f"No usable short channel is left in {len(names)} of {len(reached)} recordings ({listing(names, 6)}). Their "
            "estimates still hold the scalp's signal and the others' do not, which would pass for a difference between "
            "people. Either exclude them in the study, as in "
            f'`exclude: [{{where: {{recording: "{names[0]}"}}, reason: no short channel}}]`, or correct nobody, with '
            f"`{step.type.parameter(KR.ScalpRegressorsRole)}: none` in step {step.name}."
        )

    def _arrives(self, recording: RecordingEntry, stage: Stage) -> bool:
        """Whether no step's `where`, up to the stage's own, rules the whole recording out."""
        traits = self.context.covariates.of_row(recording.keys)
        row = {name: np.array([value], dtype=object) for name, value in traits.items()}
        for link in (stage, *stage.upstream):
            where = link.step.type.setting(KR.SelectionRole, link.step.parameters, {})
            about_recording = {column: clause for column, clause in where.items() if column in row}
            if about_recording and not selected(about_recording, row).all():
                return False
        return True

    def _results_fed(
        self, stage: Stage, table: Columns, recordings: list[RecordingEntry]
    ) -> dict[RecordingEntry, set[tuple[object, ...]]]:
        """For each recording, the combinations of the stage's `by` to which its rows belong."""
        by = resolve_by(stage.step, table, self.context.plan.study.design)
        table = self.context.covariates.join(table, by)
        by = [column for column in by if column in table]
        fed = {}
        for recording in recordings:
            rows = np.ones(length(table), dtype=bool)
            for column in recording.keys.keys() & table.keys():
                rows &= table[column] == recording.keys[column]
            fed[recording] = {tuple(table[column][row] for column in by) for row in np.flatnonzero(rows)}
        return fed
