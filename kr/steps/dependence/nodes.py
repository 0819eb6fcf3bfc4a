"""The series between which dependence is measured, and the table of edges that comes of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kr.errors import Refusal
from kr.steps.first_level.hrf import response
from kr.steps.first_level.whitening import Whitener
from kr.values.design import Membership, natural
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import CHROMOPHORES, Recording


@dataclass
class Nodes:
    """`series` is chromophore × node × time. `column` is what the nodes are: channel or region."""

    column: str
    names: list[str]
    series: np.ndarray


def nodes_of(
    signal: Recording,
    regions: list[Membership] | None,
    participant: str | None,
    remove_task: bool,
    scalp: bool,
    short_mm: float,
) -> Nodes:
    """The long channels, or the `regions`' means, in natural order, less what they share with the nuisances."""
    short = signal.is_short(short_mm)
    long = {name: index for index, name in enumerate(signal.names) if not short[index]}
    members = {name: [index] for name, index in long.items()}
    if regions is not None:
        if not regions:
            raise Refusal("The study has no `regions`.", at=("between",))
        members = {}
        for membership in regions:
            if membership.channel in long and membership.participant in (None, participant):
                members.setdefault(membership.region, []).append(long[membership.channel])
    names = sorted(members, key=natural)
    series = np.array([signal.data[members[name]].mean(axis=0) for name in names]).reshape(-1, signal.samples)
    nuisances = [np.ones(signal.samples), *(signal.data[short].mean(axis=0) if scalp and short.any() else ())]
    for condition in sorted({event.condition for event in signal.events if remove_task and event.role != "ignored"}):
        task = response("spm", signal.times, [event for event in signal.events if event.condition == condition])
        nuisances += [task, np.gradient(task)]
    cleaned = residuals(series, np.array(nuisances)).reshape(len(names), 2, signal.samples).swapaxes(0, 1)
    return Nodes("channel" if regions is None else "region", names, np.ascontiguousarray(cleaned))


def residuals(series: np.ndarray, regressors: np.ndarray) -> np.ndarray:
    basis, singular, _ = np.linalg.svd(regressors.T, full_matrices=False)
    basis = basis[:, singular > 1e-10 * singular[0]]
    return series - series @ basis @ basis.T


def lags_within(seconds: float, signal: Recording) -> int:
    order = max(1, round(seconds * signal.sampling_rate))
    if signal.samples < 10 * order + 20:
        raise Refusal(f"Its {signal.samples} samples are too few for a memory of {seconds:g} s.")
    return order


def prewhitened(series: np.ndarray, order: int) -> np.ndarray:
    """Each series' innovations under its own autoregressive model."""
    whitener = Whitener(series.shape[1], order)
    blocks = whitener.blocks(series)
    return whitener.apply(whitener.filters(whitener.lagged_products(series)), blocks[:0], blocks)[:, 0]


def too_few(nodes: Nodes, least: int) -> Outcome | None:
    if len(nodes.names) >= least:
        return None
    return Outcome({}, [Exclusion("recording", {}, "nothing_to_estimate", f"It has too few {nodes.column}s left.")])


def edge_table(first: Nodes, second: Nodes, pairs: np.ndarray, statistics: list[dict[str, Any]]) -> dict[str, Any]:
    """One row for each chromophore and each true cell of `pairs`. `statistics` are matrices, for each chromophore."""
    rows, columns = np.nonzero(pairs)
    table = {
        first.column: np.tile(np.array(first.names, dtype=object)[rows], len(statistics)),
        f"{first.column}_2": np.tile(np.array(second.names, dtype=object)[columns], len(statistics)),
        "chromophore": np.repeat(np.array(CHROMOPHORES, dtype=object), len(rows)),
        **{
            name: np.concatenate([np.broadcast_to(matrices[name], pairs.shape)[pairs] for matrices in statistics])
            for name in statistics[0]
        },
    }
    if (gaps := np.isnan(table["estimate"])).any():
        table["not_estimable"] = np.where(
            gaps, "A series is constant, has no event, or is a combination of others.", None
        )  # type: ignore[call-overload]
    return table
