"""Whether a haemodynamic result looks like the brain's: the two chromophores, amplitude, latency and the scalp."""

from itertools import repeat
from statistics import fmean
from typing import Any

import numpy as np

from kr.interpretation.compared import compares_factors
from kr.interpretation.comparison_text import varied
from kr.interpretation.result_text import p_value, size
from kr.interpretation.text import Text, joined, say
from kr.interpretation.wording import annotation, step_stating, upstream
from kr.runs.facts import Fact, shown, stated
from kr.runs.recorded import Stage
from kr.runs.results import Output, Result
from kr.terms import IRI, KR, RDF
from kr.values.packing import encoded

_OTHER_CHROMOPHORE = {"hbo": "hbr", "hbr": "hbo"}


def _is_slope(result: Result) -> bool:
    return any(not predictor.levels for predictor in varied(result.comparison))


def _is_about_a_response(result: Result) -> bool:
    """Whether the row's estimate is the size of a haemodynamic response, a difference in it, or its slope."""
    stage, comparison = result.stage, result.comparison
    if not (stage.after(KR.ResponseEstimation) and {"estimate", "chromophore"} <= set(result.cells)):
        return False
    if stage.role(KR.OutcomeRole, "estimate") != "estimate":
        return False
    if not comparison:
        return stage.is_a(KR.ResponseEstimation, KR.Averaging)
    return bool(annotation(result, KR.keepsUnit)) or _is_slope(result)


def plausibility(result: Result) -> Text:
    """Empty for a result that is not about the size of a response."""
    if not _is_about_a_response(result):
        return Text()
    if upstream(result.stage, KR.measuresScalp):
        return say("This result is of the short channels. It describes the scalp, and not the brain.")
    if result.stage.after(KR.ResponseMeasurement) and result.cells.get("unit") != "µM":
        return _scalp(result)
    return joined([_chromophores(result), _amplitude(result), _latency(result), _scalp(result)])


def _chromophore_name(result: Result) -> str:
    run = result.stage.run
    return run.label(run.catalogue.columns["chromophore"].terms[result.cells["chromophore"]])


def _brief(result: Result) -> Text:
    return joined([size(result), p_value(result) if result.p is not None else None], ", ")


def _chromophores(result: Result) -> Text:
    if result.cells["chromophore"] not in _OTHER_CHROMOPHORE:
        return Text()  # their sum has no opposite
    if coupled := upstream(result.stage, KR.tiesChromophores):
        return say("Step {} makes HbR a multiple of HbO, so their agreement is no evidence.", coupled.name)
    other = result.twin(result.stage, chromophore=_OTHER_CHROMOPHORE[result.cells["chromophore"]])
    if not other or "estimate" not in other.cells:
        return say("HbO was not checked against HbR: this step has no such result for the other chromophore.")
    opposed = result.cells["estimate"] * other.cells["estimate"] < 0
    if result.found is False or other.found is False:
        meaning = "At least one of the two is not significant, so their signs settle nothing."
    elif not opposed:
        meaning = result.stage.run.ontology.need(KR.OpposedChromophores, KR.whenNotFound)
    else:
        hbo = (result if result.cells["chromophore"] == "hbo" else other).cells["estimate"]
        is_one_response = "condition" in result.cells and not varied(result.comparison) and not compares_factors(result)
        inverse = hbo < 0 and is_one_response
        meaning = result.stage.run.ontology.need(
            KR.InverseResponse if inverse else KR.OpposedChromophores, KR.whenFound
        )
    direction = say("the opposite way" if opposed else "the same way")
    return say("{} goes {}: {}. {}", _chromophore_name(other), direction, _brief(other), say(meaning))


def _settled_values(stage: Stage, role: IRI) -> list[Any]:
    """What a parameter came to in each recording, as the step noted it under the parameter's own name."""
    key = stage.type.parameter(role)
    notes = [note for name, nodes in stage.notes.items() if key and name.startswith(key) for note in nodes]
    return [stage.run.graph.one(note, RDF.value) for note in notes]


def _path_length(stage: Stage) -> float | None:
    """The mean of the path-length factors that the conversion to haemoglobin used."""
    conversion = next((source for source in stage.chain if source.role(KR.PathLengthRole)), None)
    if not conversion:
        return None
    factors = _settled_values(conversion, KR.PathLengthRole) or conversion.role(KR.PathLengthRole)
    if not isinstance(factors, list):
        factors = list(factors.values()) if isinstance(factors, dict) else [factors]
    return fmean(factors) if all(isinstance(factor, int | float) for factor in factors) else None


def _amplitude(result: Result) -> Text:
    ontology, cells = result.stage.run.ontology, result.cells
    if cells.get("unit") != "µM" or _is_slope(result):
        return Text()
    if not (factor := _path_length(result.stage)):
        return say("The amplitude was not checked: the run does not record the path length behind its concentrations.")
    chromophore = result.stage.run.catalogue.columns["chromophore"].terms[cells["chromophore"]]
    node = next(
        limits
        for limits in ontology.instances(KR.AmplitudeRange)
        if ontology.one(limits, KR.ofChromophore) == chromophore
    )
    greatest, scale = ontology.need(node, KR.greatest), ontology.need(node, KR.atPathLengthFactor) / factor
    how = None if scale == 1 else f"the value × {scale:g}, for this run's path-length factor"
    limit = Fact(shown(float(greatest * scale)), greatest, node, KR.greatest, how)
    if abs(cells["estimate"]) <= greatest * scale:
        return say(
            "The size is plausible: on this run's path-length scale, cortical {} seldom changes by more than {} µM.",
            _chromophore_name(result),
            limit,
        )
    return say(
        "The size is suspect: on this run's path-length scale, cortical {} seldom changes by more than {} µM. "
        "Look for motion, or a wrong unit of distance.",
        _chromophore_name(result),
        limit,
    )


def _mean_curve(result: Result, stage: Stage, output: Output) -> tuple[np.ndarray, np.ndarray] | None:
    """The times and values of the mean curve: over the result's channels in each recording, then over recordings."""
    run, table, keys = stage.run, output.columns, result.keys
    if not {"time", "estimate", "channel", "condition", "chromophore", "recording"} <= set(table):
        return None
    rows = np.flatnonzero(np.isfinite(table["estimate"]))
    for column in keys.keys() & table.keys() - {"time"}:
        rows = rows[table[column][rows] == keys[column]]
    if "region" in keys and (members := run.description.all(run.named(KR.Region, keys["region"]), KR.hasMembership)):
        channels = [run.description.need(member, KR.channel).leaf for member in members]
        people = [run.description.one(member, KR.participant) for member in members]
        inside = {(channel, person and person.leaf) for channel, person in zip(channels, people, strict=True)}
        places = zip(table["channel"][rows], table["participant"][rows] if any(people) else repeat(None), strict=False)
        rows = rows[np.array([place in inside or (place[0], None) in inside for place in places], dtype=bool)]
    elif "region" in keys:
        rows = rows[table["channel"][rows] == keys["region"]]
    _, recordings = encoded(table["recording"][rows])
    by_recording = np.split(rows[np.argsort(recordings, kind="stable")], np.cumsum(np.bincount(recordings)))[:-1]
    curves = []
    for of_recording in by_recording:
        grid, codes = np.unique(table["time"][of_recording], return_inverse=True)
        curves.append((grid, np.bincount(codes, table["estimate"][of_recording]) / np.bincount(codes)))
    if not curves:
        return None
    first_times = curves[0][0]
    return first_times, np.mean([np.interp(first_times, *curve) for curve in curves], axis=0)


def _latency(result: Result) -> Text:
    run = result.stage.run
    if "condition" not in result.cells or compares_factors(result):
        return Text()
    if result.found is False:
        return say("Latency was not checked, as no response was shown.")
    sources = (
        (stage, output)
        for stage in result.stage.peers
        if stage.is_a(KR.ResponseEstimation) and not upstream(stage, KR.measuresScalp)
        for output in stage.outputs.values()
        if output.is_a(KR.Curves)
    )
    for stage, output in sources:
        if mean_curve := _mean_curve(result, stage, output):
            return _judged_latency(result, output, *mean_curve)
    remedy = step_stating(run, KR.showsTimeCourse)
    return say("Latency was not checked: the run has no curve of this response. A `{}` step gives one.", remedy)


def _judged_latency(result: Result, output: Output, times: np.ndarray, curve: np.ndarray) -> Text:
    run, ontology = result.stage.run, result.stage.run.ontology
    index = int(np.argmax(np.where(times >= 0, curve * np.sign(result.cells["estimate"]), -np.inf)))
    time = float(times[index])
    peak = Fact(shown(time), time, output.iri, KR.time, "the time at which the mean of the result's curves peaks")
    duration = run.description.one(run.named(KR.Condition, result.cells["condition"]), KR.durationS)
    earliest, latest = (stated(ontology, KR.PeakLatency, term) for term in (KR.least, KR.greatest))
    assert earliest and latest
    if index == len(times) - 1:
        judged = "where the curve ends, so the true peak may be later"
    elif time < earliest.value or (duration is not None and time > duration + latest.value):
        judged = "which is suspect"
    elif duration is None and time > latest.value:
        judged = "which cannot be judged without the condition's `duration_s`"
    else:
        judged = "which is plausible"
    return say(
        "The mean curve of step {} peaks {} s after onset, {}; a cortical response peaks between {} s after a trial's "
        "onset and {} s after its end.",
        output.stage.name,
        peak,
        say(judged),
        earliest,
        latest,
    )


def _regressed(stage: Stage) -> Text:
    """Whether short channels were regressed out, by what each recording's fit came to."""
    by_step = [{value != "none" for value in _settled_values(source, KR.ScalpRegressorsRole)} for source in stage.chain]
    if {True} in by_step:
        return say("Short channels were regressed out.")
    if {True, False} in by_step:
        return say("Short channels were regressed out in some recordings only.")
    return say("Short channels were not regressed out.")


def _question(result: Result) -> tuple[object, ...]:
    """What a row asks of its data, so that the same test can be found on other data."""
    stage, comparison = result.stage, result.comparison
    compared = comparison and (comparison.outcome, comparison.term, comparison.null, comparison.adjusted_for)
    return stage.kind, stage.role(KR.SelectionRole), stage.role(KR.NullValueRole), compared


def _scalp(result: Result) -> Text:
    stage, run = result.stage, result.stage.run
    of_scalp = [peer for peer in stage.peers if upstream(peer, KR.measuresScalp)]
    if not of_scalp and KR.ShortChannelStudy not in run.description.all(run.study_iri, RDF.type):
        is_known = run.description.one(run.study_iri, KR.hasShortChannels) is False
        lack = "The study has no short channels" if is_known else "No channel of the study is known to be short"
        return say(f"{lack}, so a response of the scalp cannot be told from one of the brain.")
    same_place = (result.twin(peer) for peer in of_scalp if peer.kind == stage.kind)
    twin = next(
        (row for row in same_place if row and "estimate" in row.cells and _question(row) == _question(result)), None
    )
    if not twin:
        advice = "Whether they show the same effect was not checked: `kr run scalp-check` shows how to, with `{}`."
        return joined([_regressed(stage), say(advice, step_stating(run, KR.measuresScalp))])
    # A warning sign needs no correction for multiplicity, which would only make it easier to miss.
    p = twin.fact("p")
    seen = p and p.value <= twin.stage.alpha.value
    figures = say(
        "Step {} gives {} in the short channels.",
        twin.stage.name,
        joined([size(twin), p and say("uncorrected p = {},", p)], ", "),
    )
    if seen and twin.cells["estimate"] * result.cells["estimate"] > 0:
        said = say("They show the same effect, so it may come from the scalp, wholly or in part.")
    elif seen:
        said = say("They show the opposite effect, so the scalp follows the task too.")
    else:
        said = say("The same effect was not detected there, which does not rule it out.")
    return joined([figures, said, _regressed(stage)])
