"""Only a factor whose order can be chosen is told to be counterbalanced."""

from pathlib import Path

import pytest

from kr import Project
from kr.advice.controls import has_fixed_order
from kr.ontology.catalogue import catalogue
from kr.values.design import Factor


@pytest.mark.parametrize(
    ("name", "factor", "is_fixed"),
    [
        ("stage", Factor(levels=("Pre", "post-test")), True),
        ("when", Factor(levels=("baseline", "week 6", "Follow up")), True),
        ("time_point", Factor(), True),
        ("mood", Factor(role="observed"), True),
        ("side", Factor(levels=("left", "right")), False),
        ("task", Factor(levels=("baseline", "2-back")), False),
    ],
)
def test_occasions_and_observed_levels_have_a_fixed_order(name, factor, is_fixed):
    assert has_fixed_order(name, factor, catalogue().graph) == is_fixed


@pytest.mark.parametrize(
    ("levels", "offered", "withheld"),
    [
        (("pre", "post"), "comparison group for stage", "counterbal"),
        (("easy", "hard"), "counterbalancing for stage", "comparison"),
    ],
)
def test_the_control_of_order_effects_suits_the_factor(levels, offered, withheld):
    rows = [
        f"p{person},{level},{person * (place + 2) % 7}" for person in range(6) for place, level in enumerate(levels)
    ]
    Path("scores.csv").write_text("\n".join(["participant,stage,score", *rows]))
    Path("study.yaml").write_text(
        f"study: trial\ntables: {{scores: scores.csv}}\nfactors: {{stage: {{varies: within, levels: {list(levels)}}}}}\n"
    )
    project = Project("store")
    steps = {"change": {"use": "anova", "from": "study.scores", "value": "score", "factors": "stage"}}
    run = project.run({"analysis": "change", "steps": steps}, "study.yaml")
    (advice,) = (offer.advice for offer in project.suggest(run).suggestions if offer.subject == "order effects")
    assert offered in advice and withheld not in advice
