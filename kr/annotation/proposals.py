"""What a study's files suggest but do not state: the paradigm, the device, the design and the meaning of columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from kr.annotation.inventory import Inventory
from kr.errors import listing
from kr.ontology.lookup import Glossary, folded
from kr.readers.bids.metadata import ColumnMeaning
from kr.terms import IRI, KR, SKOS
from kr.values.design import natural
from kr.values.missing import is_missing
from kr.values.recording import Recording

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*|\d+")
_GROUPING = re.compile(r"(\w+[_ ])?(group|cohort|diagnosis|arm|treatment)", re.IGNORECASE)
_REFERENCE = re.compile(r"controls?|ctrl|hc|healthy|td|placebo|sham", re.IGNORECASE)
_PHASES = ("baseline", "pre|before", "mid|during", "post|after", "follow[-_ ]?up|retention")
_SERIAL = re.compile(r"(index|id|number|code)$", re.IGNORECASE)
_README_CHARACTERS = 50_000
_SHORTEST_BLOCK_S = 5
_LONGEST_BLOCK_S = 120
_MOST_VARIABLES = 12
_MOST_LEVELS = 6


@dataclass(frozen=True)
class Proposal:
    """A value for a key of the study file or, with a `name`, for one entry of that key.

    One that `is_evident` is drafted as a line that counts.
    """

    key: str
    value: Any
    reason: str
    name: str | None = None
    is_evident: bool = False


def propose(inventory: Inventory, folder: Path) -> list[Proposal]:
    readmes = [path for path in sorted(folder.glob("README*")) if path.is_file()]
    readme = readmes[0].read_text("utf-8", "replace")[:_README_CHARACTERS] if readmes else ""
    paradigms = _paradigms(inventory)
    return [
        *_device(inventory, readme),
        *_design(inventory, paradigms),
        *_tasks(inventory, paradigms),
        *_path_factors(inventory),
        *_columns(inventory),
    ]


def _named_in(text: str, glossary: Glossary) -> list[IRI]:
    """The terms that runs of words in `text` name, the longest run first. BallSqueezing is two words."""
    words, terms, start = _WORD.findall(re.sub(r"(?i)\d[-_ ]?back", " n back", text)), [], 0
    while start < len(words):
        runs = ((count, glossary.find("".join(words[start : start + count]))) for count in (5, 4, 3, 2, 1))
        count, term = next(((count, term) for count, term in runs if term), (1, None))
        terms += [term] if term else []
        start += count
    return list(dict.fromkeys(terms))


def _device(inventory: Inventory, readme: str) -> Iterator[Proposal]:
    glossary = inventory.terms.glossary(KR.Device)
    models = {f"{how.manufacturer} {how.model}".strip() for how in inventory.acquisitions.values() if how.model}
    if len(models) == 1:
        known = _named_in(min(models), glossary)
        yield Proposal("device", glossary.label(known[0]) if known else min(models), f"the sidecars say {min(models)}")
    elif not models:
        # A model's name may be a plain word, as Flow is, so its maker must be named too.
        named = _named_in(readme, glossary)
        named = [term for term in named if folded(glossary.terms.one(term, KR.manufacturer, "")) in folded(readme)]
        if len(named) == 1:
            yield Proposal("device", glossary.label(named[0]), "the README names it")


def _by_task(inventory: Inventory) -> dict[str, list[tuple[str, Recording]]]:
    """The recordings' names and outlines. Without a key `task`, all are under the empty name."""
    tasks: dict[str, list[tuple[str, Recording]]] = {}
    for recording, outline in inventory.outlines.items():
        tasks.setdefault(recording.keys.get("task", ""), []).append((recording.name, outline))
    return dict(sorted(tasks.items(), key=lambda task: natural(task[0])))


def _described_in(text: str, glossary: Glossary) -> list[IRI]:
    """The terms with a name of several words that all occur in `text`: "tap with the fingers" is finger tapping."""

    def stems(words: str) -> set[str]:
        return {re.sub(r"(ing|s)$", "", word).replace("pp", "p") for word in _WORD.findall(words.casefold())}

    said = stems(text)
    names = ((term, stems(name)) for term in glossary.members for name in _names(term, glossary))
    return list(dict.fromkeys(term for term, words in names if len(words) > 1 and words <= said))


def _names(term: IRI, glossary: Glossary) -> list[str]:
    return [glossary.label(term), *glossary.terms.all(term, SKOS.altLabel)]


def _paradigms(inventory: Inventory) -> dict[str, tuple[IRI, str]]:
    """Each task's paradigm, from the nearest text that names just one, and what that text is."""
    glossary, dataset, tasks = inventory.terms.glossary(KR.Paradigm), inventory.dataset, _by_task(inventory)
    # A title speaks for a task only if there is no other that it could mean.
    is_one_task = len(tasks) == 1 or all(map(str.isdecimal, tasks))
    title = " . ".join((dataset.name, *dataset.keywords)) if dataset and is_one_task else ""
    paradigms = {}
    for task, recordings in tasks.items():
        descriptions = (how.task for name, _ in recordings if (how := inventory.acquisitions.get(name)))
        opening = next(filter(None, descriptions), "").partition(". ")[0]
        markers = " . ".join(sorted({event.marker for _, outline in recordings for event in outline.events}))
        offered = {
            "its name": _named_in(task, glossary),
            "its description": _described_in(opening, glossary) or _named_in(opening, glossary),
            "its markers": _named_in(markers, glossary),
            "the dataset's title": _named_in(title, glossary),
        }
        for source, terms in offered.items():
            # Most tasks have rests in them.
            named = [term for term in terms if term != KR.Resting or source == "its name" or not markers]
            if len(named) == 1:
                paradigms[task] = named[0], source
                break
    return paradigms


def _tasks(inventory: Inventory, paradigms: dict[str, tuple[IRI, str]]) -> Iterator[Proposal]:
    label = inventory.terms.glossary(KR.Paradigm).label
    for task, (paradigm, source) in paradigms.items():
        if task:
            yield Proposal("tasks", {"paradigm": label(paradigm)}, f"from {source}", task)
        else:
            yield Proposal("task", label(paradigm), f"from {source}")


def _design(inventory: Inventory, paradigms: dict[str, tuple[IRI, str]]) -> Iterator[Proposal]:
    """By how long the trials last. Events that the files lack, or give no duration, show nothing."""
    reasons: dict[str, str] = {}
    for task, recordings in _by_task(inventory).items():
        events = [event for _, outline in recordings if "events" not in outline.doubts for event in outline.events]
        durations = [event.duration_s for event in events if event.duration_s > 0]
        of_task = f" of {task}" if task else ""
        if task in paradigms and paradigms[task][0] == KR.Resting:
            reasons.setdefault("resting", f"{task or 'the task'} is rest")
        elif durations and len(events) > 2 * len(recordings):
            usual_s = median(durations)
            kind = "event-related" if usual_s < _SHORTEST_BLOCK_S else "block"
            reasons.setdefault(kind, f"trials{of_task} last about {usual_s:.3g} s")
        elif durations and median(durations) > _LONGEST_BLOCK_S:
            reasons.setdefault("naturalistic", f"an event{of_task} lasts about {median(durations):.3g} s")
    if reasons:
        yield Proposal("design", list(reasons) if len(reasons) > 1 else min(reasons), "; ".join(reasons.values()))


def _path_factors(inventory: Inventory) -> Iterator[Proposal]:
    """Groups, and sessions such as pre and post, are factors. Sessions that are only numbered may be repeats."""

    def levels_of(key: str) -> list[str]:
        recordings = inventory.study.recordings
        return sorted({recording.keys[key] for recording in recordings if key in recording.keys}, key=natural)

    if len(groups := levels_of("group")) > 1:
        reason = "from the paths; the first level is the reference"
        yield Proposal("factors", {"varies": "between", "levels": _reference_first(groups)}, reason, "group", True)
    if len(sessions := levels_of("session")) > 1:
        phases = {session: _phase(session) for session in sessions}
        is_evident = len(set(phases.values())) > 1
        reason = "from the paths, in order of time" if is_evident else "unless sessions are repeats, to be averaged"
        levels = sorted(sessions, key=phases.__getitem__)
        yield Proposal("factors", {"varies": "within", "levels": levels}, reason, "session", is_evident)


def _phase(session: str) -> int:
    """Where a session's name puts it in a trial. A name that says nothing comes last."""
    forms = (rf"(ses(sion)?[-_ ]?)?({words})[-_ ]?(test|op|training|treatment|\d*)" for words in _PHASES)
    return next((rank for rank, form in enumerate(forms) if re.fullmatch(form, session, re.IGNORECASE)), len(_PHASES))


def _reference_first(levels: list[str]) -> list[str]:
    return sorted(levels, key=lambda level: not _REFERENCE.fullmatch(level))


def _columns(inventory: Inventory) -> Iterator[Proposal]:
    """Groups as factors, and the other columns of the participants' table as variables."""
    factors, variables = [], []
    for file in (file for file in inventory.study.covariates if file.role == "participants"):
        meanings = {name.strip().casefold(): about for name, about in inventory.meanings.get(file.path, {}).items()}
        for name, cells in inventory.tables[file].items():
            values = sorted({cell for cell in cells.tolist() if not is_missing(cell)}, key=natural)
            if len(values) < 2 or name in (*inventory.study.design.sources, *inventory.placeholders):
                continue
            if _GROUPING.fullmatch(name) and cells.dtype == object and len(values) <= _MOST_LEVELS:
                levels = _reference_first(values)
                reason = f"a column of {file.path}; the first level is the reference"
                factors.append(Proposal("factors", {"varies": "between", "levels": levels}, reason, name))
            elif variable := _variable(name, cells, values, meanings.get(name.casefold(), ColumnMeaning())):
                variables.append(variable)
    yield from factors
    # The columns that every study is asked for come first, as a table may have hundreds.
    usual = re.compile("age|sex|gender|hand(edness)?", re.IGNORECASE)
    yield from sorted(variables, key=lambda variable: not usual.fullmatch(variable.name or ""))[:_MOST_VARIABLES]


def _variable(name: str, cells: np.ndarray, values: list[Any], meaning: ColumnMeaning) -> Proposal | None:
    """None for free text, and for numbers that nothing explains: 1 and 2 may be codes."""
    described = {"description": meaning.description} if meaning.description else {}
    unit = "years" if name.casefold() == "age" and cells.dtype != object else meaning.unit
    if cells.dtype != object and unit:
        stated = {"scale": "ratio" if values[0] >= 0 else "interval", "unit": unit}
        return Proposal("variables", stated | described, f"from {values[0]:g} to {values[-1]:g}", name)
    if len(values) <= _MOST_LEVELS and (cells.dtype == object or meaning.levels):
        codes = [value if isinstance(value, str) else f"{value:g}" for value in values]
        said = {code: meaning.levels[code].description for code in codes if code in meaning.levels}
        levels = (f"{code} ({said[code]})" if said.get(code, code) not in ("", code) else code for code in codes)
        return Proposal("variables", {"scale": "nominal"} | described, listing(levels), name)
    if cells.dtype != object and described and len(values) > _MOST_LEVELS and not _SERIAL.search(name):
        return Proposal("variables", {"scale": "interval"} | described, f"from {values[0]:g} to {values[-1]:g}", name)
    return None
