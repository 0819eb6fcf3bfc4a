"""A study's design and participants, in summary: a report is sent on, so it lists nobody's attributes."""

from collections import Counter
from collections.abc import Iterable
from statistics import fmean, stdev
from typing import Any

from kr.errors import listing
from kr.planning.study import Study
from kr.report.tables import ROWS, Table, heading, number
from kr.runs.described import DescribedStudy
from kr.runs.recorded import RecordedRun
from kr.store.rows import Vocabulary, cell_of
from kr.terms import KR, RDF

_MOST_LEVELS = 8


def _span(values: Iterable[Any], unit: str = "") -> str | None:
    known = sorted(float(value) for value in values if value is not None)
    return f"{'–'.join(dict.fromkeys(map(number, (known[0], known[-1]))))} {unit}".strip() if known else None


def _attribute(values: list[Any], people: int) -> str:
    if all(isinstance(value, int | float) for value in values) and len(set(values)) > 2:
        said = f"mean {number(fmean(values))}, SD {number(stdev(map(float, values)))}, range {_span(values)}"
    elif len(counts := Counter(values)) > min(_MOST_LEVELS, max(2, people // 2)):
        said = f"{len(counts)} different values"
    else:
        said = ", ".join(f"{number(level)} ({count})" for level, count in counts.items())
    return said + (f"; missing for {people - len(values)}" if len(values) < people else "")


def design_facts(run: RecordedRun | DescribedStudy) -> list[tuple[str, str]]:
    graph, study, catalogue = run.description, run.described, run.catalogue
    people, recordings = graph.all(study.iri, KR.hasParticipant), [entry.iri for entry in study.recordings]
    channels, short = graph.all(study.iri, KR.hasChannel), graph.instances(KR.ShortChannel)
    recorded = len({entry.keys.get("participant") for entry in study.recordings} - {None})
    counted = f"{len(people)}, of whom {recorded} have recordings" if 0 < recorded < len(people) else len(people)
    kinds = [catalogue.label(kind) for kind in graph.all(study.iri, RDF.type) if kind != KR.Study]
    facts: list[tuple[str, Any]] = [("Design", ", ".join(kinds)), ("Participants", counted)]
    vocabulary = Vocabulary.of(graph, study.iri, catalogue)
    for column in dict.fromkeys(name for file in study.covariates for name in file.columns):
        stated = (graph.one(person, vocabulary.property(column)) for person in people)
        if values := [cell_of(value, catalogue) for value in stated if value is not None]:
            facts.append((heading(column), _attribute(values, len(people))))
    timed = [
        recording
        for recording in recordings
        if graph.one(recording, KR.samplingRate) and graph.one(recording, KR.sampleCount)
    ]
    wavelengths = sorted({wavelength for node in recordings for wavelength in graph.all(node, KR.wavelength)})
    facts += [
        ("Recordings", len(recordings)),
        ("Length", _span((graph.one(r, KR.sampleCount) / graph.one(r, KR.samplingRate) / 60 for r in timed), "min")),
        ("Sampling rate", _span((entry.sampling_rate for entry in study.recordings), "Hz")),
        ("Wavelengths", wavelengths and f"{listing(map(number, wavelengths))} nm"),
        ("Channels", channels and f"{len(channels)}" + (f", of which {len(short)} short" if short else "")),
        ("Long separations", _span((graph.one(c, KR.separationMm) for c in channels if c not in short), "mm")),
        ("Tables", ", ".join(study.tables)),
    ]
    return [(name, str(value)) for name, value in facts if value]


def design_tables(study: Study) -> list[Table]:
    factors = [
        {"factor": name, "varies": factor.varies, "role": factor.role, "levels": listing(factor.levels, ROWS) or None}
        for name, factor in study.design.factors.items()
    ]
    factors += [
        {"factor": name, "varies": factor.get("varies"), "role": factor.get("role"), "levels": "a quantity"}
        for name, factor in study.declared.get("factors", {}).items()
        if "scale" in factor
    ]
    conditions = [
        {
            "condition": name,
            "markers": ", ".join(condition["marker"]),
            "duration (s)": condition.get("duration_s"),
            "role": condition["role"],
            "levels": ", ".join(f"{factor}: {level}" for factor, level in (condition["factors"] or {}).items()) or None,
        }
        for name, condition in study.conditions.items()
    ]
    regions = []
    for name, region in study.declared.get("regions", {}).items():
        members = [member for member in study.regions if member.region == name]
        is_individual = any(member.participant for member in members)
        channels = "by participant" if is_individual else listing((member.channel for member in members), ROWS)
        regions.append({"region": name, "anatomy": region.get("anatomy"), "channels": channels})
    return [Table.of(rows[:ROWS], total=len(rows)) for rows in (factors, conditions, regions) if rows]
