"""What one step did, as a paper says it. The sentences are in ontologies/methods.ttl."""

from string import Formatter

from kr.interpretation.settings import applies, applies_only_in, idle_settings
from kr.interpretation.study_section import selection
from kr.interpretation.text import Part, Text, counted, fill, joined, level_name, listed, quoted, say
from kr.interpretation.wording import glossary_entry, in_words
from kr.runs.facts import Fact, stated
from kr.runs.recorded import Stage
from kr.terms import DCTERMS, IRI, KR, RDF, SH

# These say what is analysed or how it is judged, and have clauses of their own.
_TEST_ROLES = (KR.SidednessRole, KR.AlphaRole, KR.CorrectionRole)
_SUBJECT_ROLES = (KR.OutcomeRole, KR.ComparedFactorRole, KR.LevelsRole, KR.PredictorsRole, KR.SelectionRole)
# Their defaults go without saying.
_ROUTINE_ROLES = (KR.UnitRole, KR.NullValueRole, KR.SplitRole, KR.FamilyRole)


def _value(stage: Stage, name: str) -> Text:
    """A setting with its unit."""
    graph = stage.run.graph
    text, unit, _ = stage.parameters[name]
    for node in graph.all(stage.step, KR.hasParameter):
        if text is not None and graph.need(node, KR.name) == name:
            term = graph.need(node, KR.property)
            return joined([Fact(text.strip("[]"), graph.one(stage.step, term), stage.step, term), unit])
    return joined([text, unit])  # the run is older than the parameter


def _noted(stage: Stage, name: str) -> Text:
    """The number that the step noted or, if recordings differ, the least and the greatest."""
    notes = (stated(stage.run.graph, note, RDF.value) for note in stage.notes.get(name, ()))
    facts = sorted(filter(None, notes), key=lambda fact: fact.value)
    return joined({fact.text: fact for fact in facts[:1] + facts[-1:]}.values(), "–")


def _citation(stage: Stage) -> Fact | None:
    return stated(stage.run.ontology, stage.kind, DCTERMS.bibliographicCitation)


def _filling(stage: Stage, name: str) -> Part:
    """What stands for {name} in a sentence."""
    if name == "cited":
        return _citation(stage)
    if name not in stage.parameters:
        return _noted(stage, name)
    entry = glossary_entry(stage.run, name, stage.given.get(name))
    if not entry:
        return _value(stage, name)
    source = stated(stage.run.ontology, entry, DCTERMS.bibliographicCitation)
    return joined([in_words(stage.run, name, stage.given[name]), source and say("({})", source)])


def _worded(stage: Stage) -> tuple[list[Text], set[str]]:
    """The step's own sentences that apply, and the parameters that they tell."""
    ontology = stage.run.ontology
    sentences, told = [], set()
    for rule in sorted(ontology.all(stage.kind, KR.methodsSentence), key=lambda rule: ontology.one(rule, SH.order, 0)):
        if not applies(stage, rule):
            continue
        wording = ontology.need(rule, KR.wording).removesuffix(".")
        names = {name for _, name, _, _ in Formatter().parse(wording) if name}
        told |= names | {ontology.need(condition, KR.key) for condition in ontology.all(rule, KR.appliesWhen)}
        some = applies_only_in(stage, rule)
        where = say(" in {}", counted(some, stage.iri, KR.hasNote, "recording")) if some else None
        sentences.append(say("{}{}.", fill(wording, **{name: _filling(stage, name) for name in names}), where))
    return sentences, told


def _keys(stage: Stage, *roles: IRI) -> set[str]:
    return {key for role in roles if (key := stage.type.parameter(role))}


def _subject(stage: Stage) -> Text:
    """Such as "score, by arm (treated against control), for region left"."""
    outcome, factor = stage.role(KR.OutcomeRole), stage.role(KR.ComparedFactorRole)
    if stage.role(KR.FeaturesRole) and outcome == "estimate":  # its features say what it reads
        outcome = None
    levels = joined((level_name(str(level)) for level in stage.role(KR.LevelsRole, ())), " against ")
    predictors, where = listed(stage.role(KR.PredictorsRole, ())), stage.role(KR.SelectionRole)
    return joined(
        [
            say("the estimates") if outcome == "estimate" else outcome or say("the data"),
            factor and say("by {}{}", factor, levels and say(" ({})", levels)),
            predictors and say("on {}", predictors),
            say("for {}", selection(where)) if where else None,
        ]
    )


def _judging(stage: Stage) -> Text:
    """Such as "two-sided, α = 0.05, corrected by Holm's family-wise error rate"."""
    sides, correction = stage.type.parameter(KR.SidednessRole), stage.type.parameter(KR.CorrectionRole)
    alpha = stage.role_fact(KR.AlphaRole)
    parts = [_filling(stage, sides) if sides in stage.given else None, alpha and say("α = {}", alpha)]
    sizes = [note for name, notes in stage.notes.items() if name.endswith("family_size") for note in notes]
    is_alone = bool(sizes) and all(stage.run.graph.one(note, RDF.value) == 1 for note in sizes)
    if correction and correction in stage.given and not is_alone:
        entry = glossary_entry(stage.run, correction, stage.given[correction])
        source = entry and stated(stage.run.ontology, entry, DCTERMS.bibliographicCitation)
        method = joined([in_words(stage.run, correction, stage.given[correction]), source], "; ")
        parts.append(say("uncorrected") if stage.given[correction] == "none" else say("corrected by {}", method))
    return joined(parts, ", ")


def _is_default(stage: Stage, name: str) -> bool:
    """Whether kr settled it, or the analysis only spelt the default out."""
    field = stage.type.fields.get(name)
    return not stage.parameters[name].chosen or (field is not None and stage.given.get(name) == field.default)


def _other_settings(stage: Stage, told: set[str], with_defaults: bool) -> Text:
    """Those that acted and that no sentence has told."""
    silent, routine = told | idle_settings(stage), _keys(stage, *_ROUTINE_ROLES)
    names = [
        name
        for name, setting in sorted(stage.parameters.items())
        if setting.value is not None and name not in silent
        if (with_defaults and name not in routine) or not _is_default(stage, name)
    ]
    return joined((say("{} = {}", name, _value(stage, name)) for name in names), "; ")


def what_it_did(stage: Stage) -> Text:
    """A step without sentences of its own, such as a plug-in's, is told by its label, citation and settings."""
    sentences, told = _worded(stage)
    because = joined(quoted(stage.run.graph, stage.step, KR.because))
    if sentences:
        others = _other_settings(stage, told, with_defaults=False)
        return joined([*sentences, others and say("This step was set to {}.", others), because])
    told = _keys(stage, *_TEST_ROLES, *_SUBJECT_ROLES)
    is_test = stage.is_a(KR.Inference)
    details = joined([_citation(stage), _judging(stage), _other_settings(stage, told, not is_test)], "; ")
    subject = say("each recording") if stage.is_a(KR.SignalStep) else _subject(stage)
    opening = say("The {} was applied to {}" if is_test else "The step “{}” was applied to {}", stage.label, subject)
    return joined([say("{}{}.", opening, details and say(" ({})", details)), because])
