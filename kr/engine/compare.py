"""Compares the outputs of two recorded runs, stage by stage."""

from dataclasses import dataclass

import numpy as np

from kr.ontology.catalogue import Catalogue
from kr.store.record import Record
from kr.terms import IRI, KR, PROV
from kr.values.packing import Columns, length, type_of

TOLERANCE = 1e-6
IDENTICAL, CLOSE, DIFFERENT = VERDICTS = ("identical", "within tolerance", "different")


@dataclass(frozen=True)
class StageVerdict:
    """`difference` is the largest one, relative to the size of its signal or column."""

    step: str
    verdict: str
    difference: float
    detail: str


def compare(before: Record, after: Record, catalogue: Catalogue) -> list[StageVerdict]:
    old, new = ({stage.leaf: stage for stage in record.stages()} for record in (before, after))
    old_signals, new_signals = _signals(before), _signals(after)
    verdicts = []
    for name in {**new, **old}:
        if name not in old or name not in new:
            verdicts.append(StageVerdict(name, DIFFERENT, np.inf, "Only one of the runs has this step."))
            continue
        gaps = _signal_gaps(old_signals.get(old[name], {}), new_signals.get(new[name], {}))
        outputs = before.outputs(old[name]), after.outputs(new[name])
        for output in {**outputs[0], **outputs[1]}:
            if not all(output in each for each in outputs):
                gaps[f"Only one of the runs has {output}"] = np.inf
            elif not _same_bytes(before, outputs[0][output], after, outputs[1][output]):
                tables = before.table(outputs[0][output], catalogue), after.table(outputs[1][output], catalogue)
                gaps |= _table_gaps(output, *tables)
        worst = max(gaps, key=lambda each: gaps[each], default="")
        verdict = IDENTICAL if not gaps else CLOSE if gaps[worst] <= TOLERANCE else DIFFERENT
        verdicts.append(StageVerdict(name, verdict, gaps.get(worst, 0.0), worst))
    return verdicts


def _signals(record: Record) -> dict[IRI, dict[str, tuple[str, str]]]:
    """By stage and recording, each signal's digest and fingerprint."""
    graph = record.graph
    found: dict[IRI, dict[str, tuple[str, str]]] = {}
    for node in graph.subjects(KR.fingerprint):
        execution = graph.need(node, PROV.wasGeneratedBy)
        own = found.setdefault(graph.need(execution, KR.stage), {})
        own[execution.leaf] = graph.need(node, KR.digest), graph.need(node, KR.fingerprint)
    return found


def _signal_gaps(old: dict[str, tuple[str, str]], new: dict[str, tuple[str, str]]) -> dict[str, float]:
    gaps = {}
    for name in {**old, **new}:
        if name not in old or name not in new:
            gaps[f"Only one of the runs has a signal for {name}"] = np.inf
        elif old[name][0] != new[name][0]:
            first, second = (np.array(each[name][1].split(), dtype=float) for each in (old, new))
            gaps[f"The signal of {name}"] = float(np.abs(first - second).max() / (max(first[0], second[0]) or 1))
    return gaps


def _same_bytes(before: Record, old: IRI, after: Record, new: IRI) -> bool:
    """A quick yes, without parsing the rows."""
    if name := before.graph.one(old, KR.digest):
        return name == after.graph.one(new, KR.digest)
    return before.row_quads(old).replace(before.run.encode(), after.run.encode()) == after.row_quads(new)


def _table_gaps(output: str, old: Columns, new: Columns) -> dict[str, float]:
    if length(old) != length(new):
        return {f"{output} has {length(new)} rows, and had {length(old)}": np.inf}
    gaps = {f"{output} lacks the column {name}": np.inf for name in old if name not in new}
    for name in (name for name in old if name in new):
        first, second = old[name], new[name]
        if "text" in (type_of(first), type_of(second)):
            if first.tolist() != second.tolist():
                gaps[f"The column {name} of {output}"] = np.inf
        elif not np.array_equal(first, second, equal_nan=True):
            first, second = first.astype(float), second.astype(float)
            unequal = (first != second) & ~(np.isnan(first) & np.isnan(second))
            scale = np.abs(first[np.isfinite(first)]).max(initial=0) or 1
            gap = np.nan_to_num(np.abs(first[unequal] - second[unequal]), nan=np.inf, posinf=np.inf).max() / scale
            gaps[f"The column {name} of {output}"] = float(gap)
    return gaps
