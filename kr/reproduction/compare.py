"""Compares the outputs of two recorded runs, stage by stage."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kr.engine.signals import fingerprint_gaps
from kr.errors import listing
from kr.ontology.catalogue import Catalogue
from kr.ontology.hierarchy import ancestors
from kr.store.record import Record, damaged
from kr.terms import IRI, KR, PROV
from kr.values.packing import Columns, length, type_of

IDENTICAL, CLOSE, DIFFERENT = VERDICTS = ("identical", "within tolerance", "different")
# These span hundreds of orders of magnitude, and their logarithm is what carries a statistic's rounding.
_LOGARITHMIC = ("p", "p_adjusted", "bayes_factor")


class Product(NamedTuple):
    """What an execution gave. Only a signal has a fingerprint."""

    digest: str
    fingerprint: str | None


Products = dict[tuple[str, str], Product]  # by recording and output


@dataclass(frozen=True)
class StageVerdict:
    """`difference` is the one that most exceeds its `tolerance`; it is infinite if more than numbers differ.

    `universe` is None for the primary one. `rewritten` says that the steps gave the same bytes, and only the
    recorded tables differ.
    """

    step: str
    verdict: str
    difference: float = 0.0
    tolerance: float | None = None
    detail: str = ""
    universe: str | None = None
    stage: str = ""
    rewritten: bool = False


class Tolerance(NamedTuple):
    """The largest relative differences that count as rounding."""

    tables: float
    signals: float


class Gap(NamedTuple):
    """A relative difference, what is allowed for it, and where it lies."""

    size: float
    tolerance: float
    detail: str


def compare(before: Record, after: Record, catalogue: Catalogue) -> list[StageVerdict]:
    """A verdict for each stage of either run: identical, within tolerance or different."""
    old, new = ({stage.leaf: stage for stage in record.stages()} for record in (before, after))
    old_products, new_products = _products(before), _products(after)
    tolerances = _tolerances(after, catalogue)
    verdicts = []
    for name in {**new, **old}:
        record, stage = (after, new[name]) if name in new else (before, old[name])
        step, universe = record.step_name(stage), record.universe_name(stage)
        if name not in old or name not in new:
            verdicts.append(
                StageVerdict(step, DIFFERENT, np.inf, None, f"only {record.run.leaf} has it", universe, name)
            )
            continue
        for_tables, for_signals = tolerances[stage]
        products = old_products.get(old[name], {}), new_products.get(stage, {})
        outputs = before.outputs(old[name]), after.outputs(stage)
        gaps = list(_product_gaps(*products, tabled={*outputs[0], *outputs[1]}, tolerance=for_signals))
        # An output that a later kr adds takes nothing from what was published.
        for output in outputs[0]:
            if output not in outputs[1]:
                gaps.append(Gap(np.inf, for_tables, f"only one of the runs has {output}"))
            elif not _same_file(before, outputs[0][output], after, outputs[1][output]):
                tables = before.table(outputs[0][output], catalogue), after.table(outputs[1][output], catalogue)
                gaps += table_gaps(output, *tables, for_tables, catalogue.columns_with(KR.Figure))
        if not gaps:
            verdicts.append(StageVerdict(step, IDENTICAL, universe=universe, stage=name))
            continue
        worst = max(gaps, key=lambda gap: gap.size / gap.tolerance)
        verdict = CLOSE if worst.size <= worst.tolerance else DIFFERENT
        verdicts.append(StageVerdict(step, verdict, *worst, universe, name, products[0] == products[1]))
    return verdicts


def _tolerances(record: Record, catalogue: Catalogue) -> dict[IRI, Tolerance]:
    """For each stage, the widest among its own step's and those of the stages that it reads.

    They come from the installed ontology, so an export cannot widen them.
    """
    graph, ontology = record.graph, catalogue.graph
    by_stage: dict[IRI, Tolerance] = {}
    for stage in record.stages():
        lineage = [*ancestors(ontology, record.step_class(graph.need(stage, KR.executes), catalogue)), KR.Step]
        tables = next(filter(None, (ontology.one(kind, KR.tableTolerance) for kind in lineage)))
        signals = next(filter(None, (ontology.one(kind, KR.signalTolerance) for kind in lineage)))
        inputs = (used for execution in record.executions(stage) for used in graph.all(execution, PROV.used))
        for source in {graph.one(graph.one(used, PROV.wasGeneratedBy), KR.stage) for used in inputs}:
            if source in by_stage:
                tables, signals = max(tables, by_stage[source].tables), max(signals, by_stage[source].signals)
        by_stage[stage] = Tolerance(tables, signals)
    return by_stage


def _products(record: Record) -> dict[IRI, Products]:
    graph = record.graph
    by_stage: dict[IRI, Products] = {}
    for node in graph.subjects(KR.digest):
        if execution := graph.one(node, PROV.wasGeneratedBy):
            products = by_stage.setdefault(graph.need(execution, KR.stage), {})
            products[execution.leaf, node.leaf] = Product(graph.need(node, KR.digest), graph.one(node, KR.fingerprint))
    return by_stage


def _product_gaps(old: Products, new: Products, tabled: set[str], tolerance: float) -> Iterator[Gap]:
    """Of the outputs that are not recorded as tables: signals, and a study's own tables as they were read."""
    for key in {**old, **new}:
        recording, output = key
        if output in tabled or old.get(key) == new.get(key):
            continue
        if key not in old or key not in new:
            yield Gap(np.inf, tolerance, f"only one of the runs has a {output} for {recording}")
            continue
        first, second = old[key].fingerprint, new[key].fingerprint
        if first and second:
            with damaged(f"the fingerprint of {recording}"):
                gaps = fingerprint_gaps(first, second)
            part = max(gaps, key=lambda name: gaps[name])
            if old[key].digest == new[key].digest and gaps[part] <= tolerance:
                continue  # the same bits, and only the sums of the fingerprint were rounded differently
            yield Gap(gaps[part], tolerance, f"the {part if gaps[part] else 'last bits'} of {recording}")
        else:
            yield Gap(np.inf, tolerance, "the table as it was read")


def _same_file(before: Record, old: IRI, after: Record, new: IRI) -> bool:
    """A quick yes for a table that is a stored file, such as a curve."""
    name = before.graph.one(old, KR.digest)
    return name is not None and name == after.graph.one(new, KR.digest)


def cell_gaps(name: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each cell's difference, relative to the cell or, for one near zero, to the usual size in its column."""
    if type_of(first) != "double" and type_of(second) != "double" or "text" in (type_of(first), type_of(second)):  # noqa: RUF021
        return np.where(first.astype(object) == second.astype(object), 0.0, np.inf)
    first, second = first.astype(float), second.astype(float)
    same = (first == second) | (np.isnan(first) & np.isnan(second))
    if name in _LOGARITHMIC and not ((first < 0) | (second < 0)).any():
        first, second, floor = np.log(first.clip(1e-300, 1e300)), np.log(second.clip(1e-300, 1e300)), 1.0
    else:
        sizes = np.abs(first[np.isfinite(first)])
        floor = max(float(np.median(sizes)), 1e-6 * sizes.max()) if sizes.size else 0.0
    with np.errstate(all="ignore"):
        gaps = np.abs(first - second) / np.maximum(np.maximum(np.abs(first), np.abs(second)), floor)
    # Cells that differ at all never count as identical.
    return np.where(same, 0.0, np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).clip(1e-17))


def table_gaps(output: str, old: Columns, new: Columns, tolerance: float, computed: tuple[str, ...]) -> Iterator[Gap]:
    """The largest difference in each column that differs. `computed` columns do not serve to name a row."""
    if length(old) != length(new):
        yield Gap(np.inf, tolerance, f"{output} had {length(old)} rows, and has {length(new)}")
        return
    # A column that a later kr adds takes nothing from what was published.
    if lacking := [name for name in old if name not in new]:
        yield Gap(np.inf, tolerance, f"{output} no longer has {listing(lacking)}")
    for name in (name for name in old if name in new and length(old)):
        gaps = cell_gaps(name, old[name], new[name])
        row = int(gaps.argmax())
        if gaps[row]:
            keys = [cells[row] for key, cells in old.items() if cells.dtype == object and key not in (*computed, name)]
            was, now = (cells[name][row : row + 1].tolist()[0] for cells in (old, new))
            values = f"{was:.6g} → {now:.6g}" if isinstance(was, float) and isinstance(now, float) else f"{was} → {now}"
            where = f"{name} of {output}, row {row}" + (f" ({listing(filter(None, keys), 6)})" if keys else "")
            yield Gap(float(gaps[row]), tolerance, f"{where}: {values}" if gaps[row] > tolerance else where)
