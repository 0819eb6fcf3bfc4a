"""Checks the report's design facts, tables of exclusions and captions against the store."""

import re
from collections import Counter

import numpy as np
import pytest

from kr.runs.tables import exclusion_table
from kr.terms import KR

NUMBER = r"\d+(?:\.\d+)?"


def _section(page, name):
    section = re.search(rf'<section id="{name}">(.*?)</section>', page, re.S)
    return section[1] if section else ""


def _tables(section):
    """Each as a list of rows, by heading."""
    for table in re.findall(r"<table>(.*?)</table>", section, re.S):
        headings, *rows = (re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row) for row in re.findall("<tr>(.*?)</tr>", table))
        yield [dict(zip(headings, row, strict=True)) for row in rows]


def _numbers(text):
    return [float(number) for number in re.findall(rf"-?{NUMBER}", text.replace("−", "-"))]


def _check_span(text, values):
    shown = _numbers(text)
    assert [shown[0], shown[-1]] == pytest.approx([min(values), max(values)], rel=5e-3)


def check_design(run, page):
    facts = dict(re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd>", _section(page, "design")))
    graph, recordings = run.description, run.described.recordings
    people, channels = (graph.all(run.study_iri, link) for link in (KR.hasParticipant, KR.hasChannel))
    recorded = {entry.keys["participant"] for entry in recordings}
    assert _numbers(facts.pop("Participants")) == list(dict.fromkeys([len(people), len(recorded)]))
    assert int(facts.pop("Recordings")) == len(recordings)
    rates = [graph.one(entry.iri, KR.samplingRate) for entry in recordings]
    samples = [graph.one(entry.iri, KR.sampleCount) for entry in recordings]
    _check_span(facts.pop("Sampling rate"), rates)
    _check_span(facts.pop("Length"), np.divide(samples, rates) / 60)
    wavelengths = {wavelength for entry in recordings for wavelength in graph.all(entry.iri, KR.wavelength)}
    assert _numbers(facts.pop("Wavelengths", "")) == pytest.approx(sorted(wavelengths), rel=5e-3)
    long = set(channels) - set(graph.instances(KR.ShortChannel))
    assert _numbers(facts.pop("Channels")) == [count for count in (len(channels), len(channels) - len(long)) if count]
    _check_span(facts.pop("Long separations"), [graph.one(channel, KR.separationMm) for channel in long])
    # The rest are attributes of people: each must summarise a property that the store holds for them.
    properties = {link for person in people for link in graph.facts[person]}
    columns = [[value for person in people for value in graph.all(person, link)] for link in properties]
    for name, said in facts.items():
        if said.startswith("mean "):
            numeric = [column for column in columns if all(isinstance(value, int | float) for value in column)]
            summaries = [[np.mean(column), np.std(column, ddof=1), min(column), max(column)] for column in numeric]
            assert any(_numbers(said)[:4] == pytest.approx(summary, rel=5e-3) for summary in summaries), name
        elif counts := sorted(map(int, re.findall(r"\((\d+)\)", said))):
            assert counts in [sorted(Counter(column).values()) for column in columns], name


def check_exclusions(run, page):
    exclusions, section = exclusion_table(run).frame(), _section(page, "quality")
    if exclusions.empty:
        assert "Left out:" not in section
        return
    *flows, listed = _tables(section)
    assert len(listed) == len(exclusions) or f"The first {len(listed)} of {len(exclusions):,} rows" in section
    for row in listed:
        stored = exclusions[(exclusions.step == row["step"]) & (exclusions.reason == row["reason"])]
        for column in {"recording", "channel"} & row.keys():
            stored = stored[stored[column].fillna("") == row[column]]
        for column in ("observed", "threshold"):
            if row.get(column):
                stored = stored[np.isclose(stored[column].astype(float), float(row[column].replace("−", "-")), 5e-3, 0)]
        assert len(stored), row
    whole = exclusions[exclusions.excluded == "recording"]
    assert flows or whole.empty
    for recorded, *stages in flows:
        people = {entry.name: entry.keys["participant"] for entry in run.described.recordings}
        remaining = len(set(people.values()))
        assert int(recorded["participants left"]) == remaining
        if not whole.empty and "participant" not in set(exclusions.excluded):
            assert sum(int(stage["recordings left out"]) for stage in stages) == whole.recording.nunique()
            kept = {person for name, person in people.items() if name not in set(whole.recording)}
            assert int(stages[-1]["participants left"]) == len(kept)


def check_captions(run):
    """Each number of a caption is an alpha, a level or a count of its step's tables. A new kind fails here."""
    outputs = [output for stage in run.primary for output in stage.outputs.values()]
    names = [entry.name for entry in run.described.recordings] + [stage.name for stage in run.primary]
    for figure in run.figures().values():
        caption = figure.caption
        of_step = [output for output in outputs if output.stage.name == figure.name.partition(".")[0]]
        alphas = {float(output.stage.alpha.value) for output in of_step or outputs}
        for alpha in re.findall(rf"at most ({NUMBER})", caption):
            assert float(alpha) in alphas, caption
        for level in re.findall(rf"({NUMBER})% intervals", caption):
            assert round(1 - float(level) / 100, 9) in alphas, caption
        for total in re.findall(r"Of ([\d,]+) rows", caption):
            estimated = {
                int(np.isfinite(each.columns["estimate"]).sum()) for each in of_step if "estimate" in each.columns
            }
            assert int(total.replace(",", "")) in estimated, caption
        for fewest, most in re.findall(r"mean of (?:(\d+) to )?(\d+) participants", caption):
            people = {len(set(each.columns["participant"])) for each in of_step if "participant" in each.columns}
            assert int(fewest or most) <= int(most) <= max(people), caption
        for drawn, total in re.findall(r"first (\d+) of ([\d,]+)", caption):
            assert int(drawn) < int(total.replace(",", "")) <= max(each.row_count for each in of_step or outputs)
        checked = rf"at most {NUMBER}|{NUMBER}% interval|Of [\d,]+ rows, \D+\d+|mean of [\d to]+|first \d+ of [\d,]+"
        rest = re.sub("|".join([checked, *map(re.escape, sorted(names, key=len, reverse=True))]), "", caption)
        assert not re.search(r"\d", rest), caption
