"""Null experiments in whole designs, put through the steps that the design rules choose for their hypotheses."""

import numpy as np
import pandas as pd

from kr.ontology.catalogue import catalogue
from kr.ontology.checking import check_fields
from kr.planning.columns import resolve_by
from kr.planning.from_design import fitted_to_study
from kr.planning.study import Study
from kr.syntax.analysis import from_data
from kr.syntax.mappings import as_written
from kr.terms import IRI, KR
from kr.values.selection import selected
from tests.support import call

BETWEEN, WITHIN = {"varies": "between"}, {"varies": "within"}
CHANGE = {"contrast": "change"}


def chosen_steps(study):
    """The steps that `choose_models` adds for a study file's keys, and the study."""
    declared = check_fields(catalogue().shape(KR.Study), as_written(study, ("study",)), ("study",))
    analysis = from_data({"analysis": "a", "choose_models": True, "steps": {"betas": {"use": "glm"}}}, catalogue())
    steps = fitted_to_study(analysis, declared, catalogue()).steps
    return [step for step in steps if step.rule], Study(IRI(), declared, catalogue())


def _study(factors, **hypotheses):
    stated = {name: hypothesis | {"expect": "different"} for name, hypothesis in hypotheses.items()}
    contrasts = {"change": {"session": {"post": 1, "pre": -1}}} if "session" in factors else {}
    return {"study": "s", "tables": {"t": "t.csv"}, "factors": factors, "contrasts": contrasts, "hypotheses": stated}


def _table(count, shape, random, sizes, within):
    """`count` experiments, as channels. Each person has a level of their own, and the first group spreads twice as much."""
    (factor, levels), people = within, sum(sizes)
    group = np.repeat(np.arange(len(sizes)), sizes)
    values = shape(random, (count, people, 1)) + shape(random, (count, people, len(levels)))
    values *= np.where(group == 0, 2, 1)[:, None]
    channel, person, level = np.indices(values.shape).reshape(3, -1)
    columns = {"channel": channel, "participant": person, "group": np.array([*"abc"], dtype=object)[group[person]]}
    return pd.DataFrame(columns | {factor: np.array(levels, dtype=object)[level], "estimate": values.ravel()})


def _of_person(table, values):
    return values[table.channel, table.participant]


def trial(count, shape, random):
    """A randomised trial of 2 × 16, in which one in ten misses the second session. Only the change spreads unequally."""
    factors = {
        "group": BETWEEN | {"role": "manipulated", "randomised": True, "levels": ["a", "b"]},
        "session": WITHIN | {"levels": ["pre", "post"], "baseline": "pre"},
    }
    left = {"region": "left"}
    study = _study(
        factors,
        change={"factor": "group", "where": CHANGE | left},
        paired={"factor": "session", "where": left},
        gains={"against": "score", "where": CHANGE | left},
        interaction={"where": {"term": "group:session", "region": "right"}},
    )
    cells = _table(count, shape, random, [16, 16], ("session", ["pre", "post"]))
    cells = cells[(cells.session == "pre") | (random.random(len(cells)) > 0.1)]
    is_treated = (cells.group == "a") & (cells.session == "post")
    cells = cells.assign(score=random.normal(size=len(cells)) + 2 * is_treated)
    regions = []
    for region in ("left", "right"):
        estimate = _of_person(cells, shape(random, (count, 32))) + shape(random, len(cells)) * (1 + is_treated)
        regions.append(cells.assign(region=region, estimate=estimate))
    return study, pd.concat(regions, ignore_index=True)


def clinic(count, shape, random):
    """14 patients and 26 controls. The patients are older and spread twice as much, and the response falls with age."""
    factors = {
        "group": BETWEEN | {"levels": ["a", "b"]},
        "load": WITHIN | {"levels": ["easy", "hard"]},
        "age": {"role": "nuisance", "scale": "ratio"},
    }
    study = _study(
        factors,
        adjusted={"factor": "group", "where": {"load": "hard"}},
        slope={"against": "score", "where": {"load": "easy"}},
        averaged={"factor": "group"},
    )
    table = _table(count, shape, random, [14, 26], ("load", ["easy", "hard"]))
    table["age"] = _of_person(table, random.normal(size=(count, 40))) + (table.group == "a")
    table["score"] = _of_person(table, random.normal(size=(count, 40))) + table.age
    return study, table.assign(estimate=table.estimate - table.age)


def doses(count, shape, random):
    """Groups of 10, 14 and 18 at three loads, with nothing to adjust for."""
    factors = {"group": BETWEEN | {"levels": [*"abc"]}, "load": WITHIN | {"levels": ["low", "mid", "high"]}}
    study = _study(
        factors,
        mean={"where": {"load": "low"}},
        two_groups={"factor": "group", "levels": ["a", "c"], "where": {"load": "mid"}},
        three_groups={"factor": "group", "where": {"load": "high"}},
        correlation={"against": "score", "where": {"load": "low"}, "adjust_for": []},
        three_loads={"factor": "load"},
    )
    table = _table(count, shape, random, [10, 14, 18], ("load", ["low", "mid", "high"]))
    return study, table.assign(score=_of_person(table, random.normal(size=(count, 42))))


DESIGNS = {"trial": trial, "clinic": clinic, "doses": doses}


def p_values(study_keys, table):
    """Each hypothesis's p in each experiment, corrected as the chosen step would correct it in that experiment alone."""
    steps, study = chosen_steps(study_keys)
    facts = {"design": study.design, "contrasts": study.declared["contrasts"]}
    tables, corrected = {"study.t": table}, {}
    for step in steps:
        given = {key: step.parameters[key] for key in step.chosen}
        rows = tables[step.source]
        rows = rows[selected(given.pop("where", {}), rows)]
        size = given.pop("family_size", None)
        outputs = call(step.type.name, rows, facts, **given, by=resolve_by(step, rows, study.design)).outputs
        if not step.tests:
            tables[step.name] = outputs["table"]
            continue
        tests = outputs.get("terms", outputs.get("tests"))
        if "term" in tests:
            hypothesis = study.hypotheses[step.name]
            tests = tests[tests.term == (hypothesis.predictor or hypothesis.where["term"][0])]
        corrected[step.name] = np.minimum(tests.set_index("channel").p * size, 1)
    return pd.DataFrame(corrected)
