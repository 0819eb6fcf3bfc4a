from kr.ontology.catalogue import catalogue
from kr.planning.columns import resolve_by
from kr.syntax.analysis import Step
from kr.values.design import Design


def test_averaging_a_dyads_rows_keeps_both_people():
    kind, design = catalogue().step("average"), Design(sources=("participant", "session"), measured=("channel",))
    given = dict.fromkeys(kind.fields) | {"unit_of_analysis": "participant"}
    columns = ["participant", "participant_2", "session", "channel"]
    assert resolve_by(Step("people", 0, 0, kind, given, []), columns, design) == [*columns[:2], "channel"]
