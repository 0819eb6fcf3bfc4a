"""channels.tsv: applied to a recording where it adds to it, and a doubt where it contradicts it."""

from dataclasses import dataclass
from pathlib import Path

from kr.errors import listing
from kr.readers.bids.joining import Disputes, OptodeNumbers, number_in, same_optodes
from kr.readers.contents import Column, Contents
from kr.readers.sidecars import require_columns, rows_of
from kr.readers.tables import read_table
from kr.readers.units import one_unit

QUANTITIES = {
    "NIRSCWAMPLITUDE": "intensity",
    "NIRSCWOPTICALDENSITY": "optical_density",
    "NIRSCWHBO": "haemoglobin",
    "NIRSCWHBR": "haemoglobin",
}
_TEXT = ("name", "type", "source", "detector", "status", "status_description", "units", "short_channel")
_WAVELENGTHS = ("wavelength_nominal", "wavelength_actual", "wavelength_emission_actual")
_NUMBERS = (*_WAVELENGTHS, "sampling_frequency", "low_cutoff", "high_cutoff")
_PULSE_HZ = 2.0
_ROUNDING_NM = 1.0
_MOST_DRIFT_NM = 30.0  # of a laser or LED from its nominal wavelength

Pair = tuple[int, int]


@dataclass(frozen=True, slots=True)
class ChannelRow:
    """One series. Wavelengths are in nm and frequencies in Hz; what the table does not state is empty or None."""

    kind: str
    source: str
    detector: str
    nominal_nm: float | None
    actual_nm: float | None
    emission_nm: float | None
    unit: str
    sampling_rate: float | None
    high_pass: float | None
    low_pass: float | None
    short: bool
    bad: bool
    why_bad: str

    @property
    def has_optodes(self) -> bool:
        return bool(self.source and self.detector)

    @property
    def name(self) -> str:
        return f"{self.source}_{self.detector}"


def read_channels(path: Path) -> list[ChannelRow]:
    table = read_table(path, _TEXT, _NUMBERS, empty=True)
    require_columns(table, path, "source", "detector", numbers=_NUMBERS)
    return [
        ChannelRow(
            kind=(row.get("type") or "").upper(),
            source=row["source"] or "",
            detector=row["detector"] or "",
            nominal_nm=row.get("wavelength_nominal"),
            actual_nm=row.get("wavelength_actual"),
            emission_nm=row.get("wavelength_emission_actual"),
            unit=row.get("units") or "",
            sampling_rate=row.get("sampling_frequency"),
            high_pass=row.get("low_cutoff"),
            low_pass=row.get("high_cutoff"),
            short=(row.get("short_channel") or "").casefold() in ("true", "1", "yes"),
            bad=(row.get("status") or "").casefold() == "bad",
            why_bad=row.get("status_description") or "",
        )
        for row in rows_of(table)
    ]


def apply_channels(contents: Contents, rows: list[ChannelRow], disputes: Disputes) -> OptodeNumbers:
    """Take bad channels, actual wavelengths and the unit of haemoglobin. Returns the optodes by the table's names."""
    rows = [row for row in rows if row.has_optodes]
    if not rows:
        return OptodeNumbers.by_label(contents)
    numbers = _join(contents, rows)
    recorded = {(column.source, column.detector) for column in contents.columns if column}
    joined: dict[Pair, list[ChannelRow]] = {}
    strangers: list[ChannelRow] = []
    for row in rows:
        pair = numbers.sources.get(row.source, 0), numbers.detectors.get(row.detector, 0)
        (joined.setdefault(pair, []) if pair in recorded else strangers).append(row)
    _note_unjoined(contents, strangers, sorted(recorded - set(joined)), disputes)
    for pair, described in joined.items():
        for row in (row for row in described if row.bad):
            contents.flagged[pair] = f"channels.tsv marks it as bad{f': {row.why_bad}' if row.why_bad else '.'}"
    used = [row for described in joined.values() for row in described]
    _check_quantity(contents, used, disputes)
    _check_band(used, disputes)
    if contents.quantity == "haemoglobin":
        _take_unit(contents, used)
    else:
        _take_wavelengths(contents, joined, disputes)
    contents.repairs.append(
        f"{len(used)} rows of channels.tsv were joined to the recording's channels by their optodes."
    )
    return numbers


def _join(contents: Contents, rows: list[ChannelRow]) -> OptodeNumbers:
    labelled = OptodeNumbers.by_label(contents)
    sources = same_optodes((row.source for row in rows), labelled.sources, "S")
    detectors = same_optodes((row.detector for row in rows), labelled.detectors, "D")
    by_name = OptodeNumbers(
        {name: labelled.sources[label] for name, label in sources.items()},
        {name: labelled.detectors[label] for name, label in detectors.items()},
    )
    if (sources and detectors) or not (by_order := _join_by_order(contents, rows)):
        return by_name
    source, detector = contents.sources.label(by_order.sources[rows[0].source]), by_order.detectors[rows[0].detector]
    example = f"{rows[0].name} is {source}_{contents.detectors.label(detector)}"
    contents.repairs.append(f"channels.tsv has other names for the optodes, and was joined row by row: {example}.")
    return by_order


def _join_by_order(contents: Contents, rows: list[ChannelRow]) -> OptodeNumbers | None:
    """BIDS has the rows in the order of the data. That counts if it gives each name one optode, and has no rival."""
    columns = [column for column in contents.columns if column]
    if len(rows) != len(columns):
        return None
    aligned = list(zip(rows, columns, strict=True))
    sources = {row.source: column.source for row, column in aligned}
    detectors = {row.detector: column.detector for row, column in aligned}
    in_order = [(column.source, column.detector) for column in columns]
    one_to_one = all(len(set(numbers.values())) == len(numbers) for numbers in (sources, detectors))
    if not one_to_one or [(sources[row.source], detectors[row.detector]) for row in rows] != in_order:
        return None
    by_digits = [(number_in(row.source), number_in(row.detector)) for row in rows]
    if by_digits != in_order and set(by_digits) == set(in_order):
        return None
    return OptodeNumbers(sources, detectors)


def _note_unjoined(contents: Contents, strangers: list[ChannelRow], unlisted: list[Pair], disputes: Disputes) -> None:
    """A table may list more channels than were kept, or only some. With both, it describes them by other names."""
    foreign = listing(dict.fromkeys(row.name for row in strangers), 3)
    own = [f"{contents.sources.label(source)}_{contents.detectors.label(detector)}" for source, detector in unlisted]
    if strangers and unlisted:
        cause = f"channels.tsv does not join to the recording: it has {foreign}, and lacks {listing(own, 3)}."
        disputes["channels.tsv"] = cause
    elif strangers:
        contents.repairs.append(f"channels.tsv lists {foreign}, which the recording does not have.")


def _check_quantity(contents: Contents, rows: list[ChannelRow], disputes: Disputes) -> None:
    kinds = sorted({row.kind for row in rows if row.kind.startswith("NIRS")})
    if kinds and contents.quantity not in map(QUANTITIES.get, kinds):
        held = contents.quantity.replace("_", " ")
        cause = f"channels.tsv gives the type {listing(kinds)}, but the signal file says that it holds {held}."
        disputes["channels.tsv/type"] = cause


def _check_band(rows: list[ChannelRow], disputes: Disputes) -> None:
    """MNE-BIDS writes 0 and half the sampling rate for a signal that was not filtered."""
    for row in rows:
        if row.high_pass:
            cause = f"channels.tsv says that it was high-pass filtered at {row.high_pass:g} Hz, which shrinks slow responses."
            disputes["channels.tsv/low_cutoff"] = cause
        if row.low_pass and row.low_pass < min(_PULSE_HZ, 0.4 * (row.sampling_rate or _PULSE_HZ * 10)):
            cause = f"channels.tsv says that it was low-pass filtered at {row.low_pass:g} Hz"
            disputes["channels.tsv/high_cutoff"] = (
                f"{cause}, which misleads checks of the pulse and models of the noise."
            )
        if row.emission_nm:
            disputes["channels.tsv/wavelength_emission_actual"] = "channels.tsv says that it measures fluorescence."


def _take_unit(contents: Contents, rows: list[ChannelRow]) -> None:
    units = {row.unit for row in rows if row.unit and QUANTITIES.get(row.kind, "haemoglobin") == "haemoglobin"}
    unit = one_unit(units)
    if unit and contents.haemoglobin_unit not in (None, "", unit):
        contents.repairs.append(f"The unit {unit} of channels.tsv replaces the file's {contents.haemoglobin_unit}.")
    contents.haemoglobin_unit = unit or contents.haemoglobin_unit


def _take_wavelengths(contents: Contents, joined: dict[Pair, list[ChannelRow]], disputes: Disputes) -> None:
    """A signal file may name a series by its nominal wavelength or by its actual one."""
    columns: dict[Pair, list[Column]] = {}
    for column in filter(None, contents.columns):
        columns.setdefault((column.source, column.detector), []).append(column)
    for pair, rows in joined.items():
        for row in rows:
            stated = [nm for nm in (row.nominal_nm, row.actual_nm) if nm]
            if not stated:
                continue
            gaps = {column: min(abs(column.component - nm) for nm in stated) for column in columns[pair]}
            nearest = min(gaps, key=gaps.__getitem__)
            if gaps[nearest] <= _ROUNDING_NM and max(stated) - min(stated) <= _MOST_DRIFT_NM:
                if row.actual_nm:
                    contents.actual_wavelengths[nearest] = row.actual_nm
            elif gaps[nearest] <= _ROUNDING_NM:
                cause = f"channels.tsv says that {stated[0]:g} nm is actually {stated[1]:g} nm."
                disputes.setdefault("channels.tsv/wavelength_actual", cause)
            elif len(rows) <= len(gaps):  # with more rows, the file only lacks this one
                recorded = listing(f"{column.component:g}" for column in gaps)
                cause = f"channels.tsv has {row.name} at {stated[0]:g} nm, and the signal file at {recorded} nm."
                disputes.setdefault("channels.tsv/wavelength_nominal", cause)
