"""What a study's recordings hold, counted so that studies can be compared."""

from collections import Counter

from kr.annotation.inventory import Inventory
from kr.ontology.graph import Graph
from kr.syntax.records import thing
from kr.terms import KR, RDF


def add_trial_counts(graph: Graph, inventory: Inventory) -> None:
    for recording, trials in inventory.trials.items():
        for condition, count in Counter(trial.condition for trial in trials if trial.condition).items():
            facts = {KR.condition: thing(inventory.study.iri, KR.Condition, condition), KR.trialCount: count}
            node = graph.describe(recording.iri.child("trials", condition), KR.TrialSet, None, facts)
            graph.add(recording.iri, KR.hasTrials, node)


def add_short_channels(graph: Graph, inventory: Inventory) -> None:
    """A study with a recording whose distances are unknown is not said to be without short channels."""
    study = inventory.study.iri
    counts = [graph.one(recording.iri, KR.shortChannelCount) for recording in inventory.outlines]
    if any(counts) or KR.ShortChannelStudy in graph.all(study, RDF.type):
        graph.add(study, KR.hasShortChannels, True)
    elif counts and None not in counts:
        graph.add(study, KR.hasShortChannels, False)
