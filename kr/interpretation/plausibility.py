"""Whether a haemodynamic result looks like the brain's: the two chromophores, amplitude, latency and the scalp."""

from statistics import fmean

import numpy as np

from kr.interpretation.permitted import compared
from kr.interpretation.result_text import is_coefficient, p_value, size
from kr.interpretation.text import Text, joined, say
from kr.runs.facts import Fact, shown, stated
from kr.runs.recorded import Output, Result, Stage
from kr.terms import KR, RDF

_OTHER = {"hbo": "hbr", "hbr": "hbo"}
_COMPARISON = ("value", "factor", "levels", "against", "controlling", "predictors", "factors", "mu")


def plausibility(result: Result) -> Text:
    """Empty for a result that is not about the size of a response."""
    stage, cells = result.stage, result.cells
    about_size = stage.is_a(KR.LocationTest, KR.ResponseEstimation, KR.Averaging, KR.Correlation) or is_coefficient(
        result
    )
    if not (about_size and stage.after(KR.ResponseEstimation) and "estimate" in cells and "chromophore" in cells):
        return Text()
    if stage.given.get("value", "estimate") != "estimate":
        return Text()
    if stage.after(KR.ScalpSignal):
        return say("This result is of the short channels. It describes the scalp, and not the brain.")
    if stage.after(KR.ResponseMeasurement) and cells.get("unit") != "µM":
        return _scalp(result)
    return joined([_chromophores(result), _amplitude(result), _latency(result), _scalp(result)])


def _name(result: Result) -> str:
    run = result.stage.run
    return run.label(run.catalogue.columns["chromophore"].terms[result.cells["chromophore"]])


def _brief(result: Result) -> Text:
    return joined([size(result), p_value(result) if result.p is not None else None], ", ")


def _chromophores(result: Result) -> Text:
    if coupled := result.stage.after(KR.CorrelationBasedImprovement):
        return say("Step {} makes HbR a multiple of HbO, so their agreement is no evidence.", coupled.name)
    other = result.twin(result.stage, chromophore=_OTHER[result.cells["chromophore"]])
    if not other or "estimate" not in other.cells:
        return say("HbO was not checked against HbR: this step has no such result for the other chromophore.")
    opposed = result.cells["estimate"] * other.cells["estimate"] < 0
    if result.found is False or other.found is False:
        meaning = "At least one of the two is not significant, so their signs settle nothing."
    elif not opposed:
        meaning = result.stage.run.ontology.need(KR.OpposedChromophores, KR.whenNotFound)
    else:
        hbo = (result if result.cells["chromophore"] == "hbo" else other).cells["estimate"]
        inverse = (
            hbo < 0 and not compared(result) and "condition" in result.cells and not result.stage.given.get("factor")
        )
        meaning = result.stage.run.ontology.need(
            KR.InverseResponse if inverse else KR.OpposedChromophores, KR.whenFound
        )
    direction = say("the opposite way" if opposed else "the same way")
    return say("{} goes {}: {}. {}", _name(other), direction, _brief(other), say(meaning))


def _path_length(stage: Stage) -> float | None:
    """The mean of the factors that the conversion used."""
    if not (law := stage.after(KR.BeerLambert)):
        return None
    graph, given = stage.run.graph, law.given.get("ppf")
    noted = [graph.need(each, RDF.value) for name, own in law.notes.items() if name.startswith("ppf") for each in own]
    values = noted or (
        list(given.values()) if isinstance(given, dict) else given if isinstance(given, list) else [given]
    )
    return fmean(values) if all(isinstance(each, int | float) for each in values) else None


def _amplitude(result: Result) -> Text:
    ontology, cells = result.stage.run.ontology, result.cells
    if cells.get("unit") != "µM" or is_coefficient(result) or result.stage.is_a(KR.Correlation):
        return Text()
    if not (factor := _path_length(result.stage)):
        return say("The amplitude was not checked: the run does not record the path length behind its concentrations.")
    chromophore = result.stage.run.catalogue.columns["chromophore"].terms[cells["chromophore"]]
    node = next(
        each for each in ontology.instances(KR.AmplitudeRange) if ontology.one(each, KR.ofChromophore) == chromophore
    )
    greatest, scale = ontology.need(node, KR.greatest), ontology.need(node, KR.atPathLengthFactor) / factor
    how = None if scale == 1 else f"the value × {scale:g}, for this run's path-length factor"
    limit = Fact(shown(float(greatest * scale)), greatest, node, KR.greatest, how)
    if abs(cells["estimate"]) <= greatest * scale:
        return say(
            "The size is plausible: on this run's path-length scale, cortical {} seldom changes by more than {} µM.",
            _name(result),
            limit,
        )
    return say(
        "The size is suspect: on this run's path-length scale, cortical {} seldom changes by more than {} µM. "
        "Look for motion, or a wrong unit of distance.",
        _name(result),
        limit,
    )


def _mean_curve(result: Result, stage: Stage, output: Output) -> tuple[np.ndarray, np.ndarray] | None:
    """Over recordings, of each one's mean over the result's channels, at the first one's times."""
    run, table, keys = stage.run, output.columns, result.keys
    if not {"time", "estimate", "channel", "condition", "chromophore", "recording"} <= set(table):
        return None
    keep = np.isfinite(table["estimate"])
    for column in keys.keys() & table.keys() - {"time"}:
        keep &= table[column] == keys[column]
    if "region" in keys and (members := run.description.all(run.named(KR.Region, keys["region"]), KR.hasMembership)):
        inside = np.zeros_like(keep)
        for member in members:
            person, own = run.description.one(member, KR.participant), keep.copy()
            own[keep] = table["channel"][keep] == run.description.need(member, KR.channel).leaf
            inside |= own & (table["participant"] == person.leaf) if person else own
        keep = inside
    elif "region" in keys:
        keep &= table["channel"] == keys["region"]
    recordings, times, values = (table[column][keep] for column in ("recording", "time", "estimate"))
    curves = []
    for recording in dict.fromkeys(recordings):
        grid, codes = np.unique(times[own := recordings == recording], return_inverse=True)
        curves.append((grid, np.bincount(codes, values[own]) / np.bincount(codes)))
    return (curves[0][0], np.mean([np.interp(curves[0][0], *each) for each in curves], axis=0)) if curves else None


def _latency(result: Result) -> Text:
    run, ontology = result.stage.run, result.stage.run.ontology
    if "condition" not in result.cells or compared(result):
        return Text()
    if result.found is False:
        return say("Latency was not checked, as no response was shown.")
    sources = (
        (stage, output)
        for stage in result.stage.peers
        if stage.is_a(KR.ResponseEstimation) and not stage.after(KR.ScalpSignal)
        for output in stage.outputs.values()
        if output.is_a(KR.Curves)
    )
    found = next(((s, output, mean) for s, output in sources if (mean := _mean_curve(result, s, output))), None)
    if not found:
        return say("Latency was not checked: the run has no curve of this response. A `block_average` step gives one.")
    stage, output, (times, curve) = found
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
        stage.name,
        peak,
        say(judged),
        earliest,
        latest,
    )


def _regressed(stage: Stage) -> Text:
    """Whether short channels were regressed out, by what each recording's fit came to."""
    if stage.after(KR.RegressShortChannels):
        return say("Short channels were regressed out.")
    notes = [note for each in stage.chain for note in each.notes.get("short_channels", ())]
    used = {stage.run.graph.one(note, RDF.value) != "none" for note in notes}
    if used == {True, False}:
        return say("Short channels were regressed out in some recordings only.")
    return say("Short channels were regressed out." if True in used else "Short channels were not regressed out.")


def _scalp(result: Result) -> Text:
    stage, run = result.stage, result.stage.run
    if KR.ShortChannelStudy not in run.description.all(run.study_iri, RDF.type) and not any(
        each.is_a(KR.ScalpSignal) for each in stage.peers
    ):
        return say("The study has no short channels, so a response of the scalp cannot be told from one of the brain.")
    twins = (
        result.twin(each)
        for each in stage.peers
        if each.kind == stage.kind
        and each.after(KR.ScalpSignal)
        and all(each.given.get(key) == stage.given.get(key) for key in (*_COMPARISON, "where"))
    )
    twin = next((each for each in twins if each and "estimate" in each.cells), None)
    if not twin:
        advice = (
            "Whether they show the same effect was not checked: `kr run scalp-check` shows how to, with `scalp_signal`."
        )
        return say("{} {}", _regressed(stage), say(advice))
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
