"""Holds a study's statements against its data, before anything is computed."""

from collections import defaultdict
from collections.abc import Container
from itertools import islice
from typing import Any

from kr.annotation.factors import check_factor_declarations
from kr.annotation.inventory import Inventory
from kr.annotation.probe import distinct_probes
from kr.annotation.spellings import check_spellings
from kr.annotation.trial_rules import check_trial_number, unjudged
from kr.engine.covariates import as_meant, key_of
from kr.errors import Place, Refusal, listing, located, suggest, unknown
from kr.readers.bids.columns import PERSONAL_ROLES
from kr.steps.signal.intake import event_row, name_trials
from kr.values.annotations import marks_bad_span
from kr.values.design import natural
from kr.values.marks import marker_code
from kr.values.missing import is_missing
from kr.values.packing import Columns
from kr.values.parts import WITH_TOTAL
from kr.values.selection import Where, bounds, check_range, excludes_span, matches, phrase, same, wanted

Rows = list[dict[str, Any]]
Values = dict[str, dict[Any, None]]  # each column's distinct values, in order of first occurrence


def check_study(inventory: Inventory) -> list[str]:
    """Refuses a statement of the study that its data contradict, and returns warnings."""
    study = inventory.study
    check_spellings(inventory)
    _check_markers(inventory)
    trials = _trials(inventory)
    channels = _channels(inventory)
    joined = [inventory.covariates.join(inventory.tables[file]) for file in study.table_files]
    read = {"participant", *study.design.factors, *(column for rule in study.exclude for column in rule["where"])}
    tables = [_rows(table, read) for table in joined]
    recordings = list(inventory.attributes.values())
    covariates = [_rows(inventory.tables[file], inventory.tables[file]) for file in study.covariates]
    _check_factors(inventory, [recordings, trials, *tables, *covariates])
    for index, rule in enumerate(study.exclude):
        at = ("study", "exclude", index, "where")
        selectable = [recordings, channels] if excludes_span(rule) else [recordings, channels, trials, *tables]
        check_trial_number(rule["where"], trials, study.design, at)
        _check_where(rule["where"], selectable, at, inventory)
        if rule.get("to_s") is not None and rule["to_s"] <= (rule.get("from_s") or 0):
            raise Refusal("to_s must come after from_s.", at=("study", "exclude", index, "to_s"))

    values = _values([recordings, channels, trials, *covariates])
    _add_table_values(values, joined, inventory)
    _check_regions(inventory, values)
    values = _result_values(values, inventory)
    _check_contrasts(inventory, values)
    _check_hypotheses(inventory, values)
    _check_tasks_and_variables(inventory, values)
    unreported = set(study.conditions) - set(study.design.conditions)
    return [*_check_covariates(inventory), *unjudged(study.exclude, recordings, trials, unreported)]


def _channels(inventory: Inventory) -> Rows:
    """The channels of each probe once, and for each recording those that an exclusion names and one more."""
    rows = [{"channel": name} for outline in distinct_probes(inventory.outlines.values()) for name in outline.names]
    named = {
        name
        for rule in inventory.study.exclude
        if "channel" in rule["where"]
        for name in wanted(rule["where"]["channel"])
    }
    for recording, outline in inventory.outlines.items():
        names = [name for name in outline.names if name in named] if named else []
        names += islice((channel.name for channel in outline.channels if channel.name not in named), 1)
        rows += [inventory.attributes[recording] | {"channel": name} for name in names]
    return rows


def _add_table_values(values: Values, tables: list[Columns], inventory: Inventory) -> None:
    """Add the cells of the study's tables. Of a column that nothing selects by, one value is enough."""
    study = inventory.study
    named = {column for contrast in study.declared.get("contrasts", {}).values() for column in contrast}
    named |= {column for hypothesis in study.hypotheses.values() for column in (*hypothesis.where, hypothesis.factor)}
    named |= {"channel", "task"}
    for table in tables:
        for column, cells in table.items():
            present = (cell for cell in cells.tolist() if not is_missing(cell))
            values[column] |= dict.fromkeys(present if column in named else islice(present, 1))


def _result_values(values: Values, inventory: Inventory) -> Values:
    """The values that a result's keys can take: those of the data, with the columns that steps add."""
    study = inventory.study
    values["region"] |= dict.fromkeys(study.declared.get("regions") or values["channel"])
    values["contrast"] |= dict.fromkeys(study.declared.get("contrasts", {}))
    values["chromophore"] |= dict.fromkeys(WITH_TOTAL)
    values["condition"] = dict.fromkeys(
        name for name in values["condition"] if name not in study.conditions or name in study.design.conditions
    )
    return {column: cells for column, cells in values.items() if cells}


def _check_regions(inventory: Inventory, values: Values) -> None:
    for member in inventory.study.regions:
        if member.channel not in values["channel"]:
            raise unknown("channel", member.channel, values["channel"], ("study", "regions", member.region))


def _check_tasks_and_variables(inventory: Inventory, values: Values) -> None:
    study = inventory.study
    if "task" in values:
        for name in study.declared.get("tasks", {}):
            _check_values("task", [name], values, ("study", "tasks", name))
    variables = [*WITH_TOTAL, *values, *study.catalogue.columns]
    for name in study.declared.get("variables", {}):
        if name not in variables:
            offered = [*sorted(study.columns), *(WITH_TOTAL if study.recordings else ())]
            raise unknown("column or chromophore", name, offered, ("study", "variables", name))


def _rows(table: dict[str, Any], read: Container[str]) -> Rows:
    """The rows that differ in the columns `read`. Of the other columns, the first row alone keeps its cells."""
    names = [name for name in table if name in read]
    distinct = dict.fromkeys(zip(*(table[name].tolist() for name in names), strict=True))
    first = {name: cells[:1].tolist()[0] for name, cells in table.items() if len(cells)}
    return [first, *(dict(zip(names, row, strict=True)) for row in distinct)]


def _values(sets: list[Rows]) -> Values:
    """Each column's distinct values in all these rows. A column whose cells are all missing has none."""
    values: Values = defaultdict(dict)
    for row in (row for rows in sets for row in rows):
        for column, cell in row.items():
            distinct = values[column]
            if not is_missing(cell):
                distinct[cell] = None
    return values


def _check_markers(inventory: Inventory) -> None:
    study = inventory.study
    events = [
        event_row(event, {}) | inventory.attributes[recording]
        for recording, outline in inventory.outlines.items()
        for event in outline.events
    ]
    markers = sorted({row["marker"] for row in events}, key=natural)
    spellings: dict[str, str] = {}
    for marker in () if study.conditions else markers:
        first = spellings.setdefault(as_meant(marker_code(marker)), marker)
        if first != marker:
            cause = f"The recordings have both marker '{first}' and '{marker}'."
            raise Refusal(f"{cause} List the `conditions`, to say whether they are one.", at=("study",))
    for name, condition in study.conditions.items() if inventory.outlines else ():
        at = ("study", "conditions", name)
        for marker in condition["marker"]:
            if marks_bad_span(marker):
                continue  # its events are read as bad spans, whatever the study makes of them
            if marker_code(marker) not in map(marker_code, markers):
                hint = suggest(marker, markers)
                raise Refusal(f"Marker '{marker}' never occurs in the recordings. {hint}", at=(*at, "marker"))
        if condition["where"]:
            marked = [row for row in events if marker_code(row["marker"]) in map(marker_code, condition["marker"])]
            _check_where(condition["where"], [marked], (*at, "where"), inventory)


def _trials(inventory: Inventory) -> Rows:
    conditions, rows = inventory.study.conditions, []
    for recording, outline in inventory.outlines.items():
        try:
            events = inventory.trials[recording] = name_trials(outline, inventory.attributes[recording], conditions)
        except Refusal as refusal:
            refusal.cause = f"Recording {recording.name}: {refusal.cause}"
            raise
        rows += [event_row(event, conditions) | inventory.attributes[recording] for event in events]
    return rows


def _check_where(where: Where, sets: list[Rows], at: Place, inventory: Inventory) -> None:
    """Refuse a `where` that selects none of these rows, or that names a column or a value which does not occur."""
    if not where:
        raise Refusal("An empty `where` would select everything.", at=at)
    columns = _values(sets)
    for column in where:
        if column not in columns:
            raise unknown("column", column, columns, (*at, column))
    rows = [row for rows in sets for row in rows if set(where) <= set(row)]
    if not rows:
        raise Refusal(f"Nothing has all of {listing(where)}. A channel is excluded whole, not by trial.", at=at)
    for column, clause in where.items():
        check_range(column, clause, columns[column], (*at, column))
        for text in wanted(clause):
            if not any(same(value, text) for value in columns[column]):
                raise unknown(column, text, columns[column], (*at, column))
    # A range is a criterion, set before the data were seen, so it may well match nothing.
    where = {column: clause for column, clause in where.items() if not bounds(clause)}
    # A channel or trial of a recording that is itself excluded was never read, so it cannot be looked up.
    unread = [row for recording, row in inventory.attributes.items() if recording not in inventory.outlines]
    within_unread = any(_could_match(where, row) for row in unread)
    if not within_unread and not any(matches(where, row) for row in rows):
        raise Refusal(f"Nothing in the study has {phrase(where)}.", at=at)


def _could_match(where: Where, row: dict[str, Any]) -> bool:
    """Whether the row has some of the columns that `where` names, and fits it in those."""
    applicable = {column: clause for column, clause in where.items() if column in row}
    return bool(applicable) and matches(applicable, row)


def _check_factors(inventory: Inventory, sets: list[Rows]) -> None:
    study = inventory.study
    design = study.design
    check_factor_declarations(study)
    for name, condition in study.conditions.items():
        for factor, level in (condition["factors"] or {}).items():
            at: Place = ("study", "conditions", name, "factors", factor)
            if factor not in design.factors:
                raise unknown("factor", factor, design.factors, at)
            if design.factors[factor].levels and level not in design.factors[factor].levels:
                raise unknown(f"level of {factor} called", level, design.factors[factor].levels, at)
    for name, declared in design.factors.items():
        at = ("study", "factors", name)
        if len(set(declared.levels)) < len(declared.levels):
            raise Refusal("A level is listed twice.", at=(*at, "levels"))
        stated = study.declared["factors"][name]
        if stated.get("randomised") and declared.role != "manipulated":
            raise Refusal("Only a factor with `role: manipulated` can be randomised.", at=(*at, "randomised"))
        if stated.get("counterbalanced") and declared.role == "observed":
            raise Refusal("An observed factor has no order to counterbalance.", at=(*at, "counterbalanced"))
        level_of: dict[str, str] = {}
        for row in (row for rows in sets for row in rows if row.get(name) is not None):
            level, person = row[name], key_of("participant", row.get("participant"))
            if declared.levels and level not in declared.levels:
                hint = suggest(level, declared.levels)
                raise Refusal(f"The data have the level '{level}', which is not declared. {hint}", at=(*at, "levels"))
            if declared.varies == "between" and person and level_of.setdefault(person, level) != level:
                cause = (
                    f"It varies between participants, but {row['participant']} has both {level_of[person]} and {level}."
                )
                raise Refusal(cause, at=(*at, "varies"))


def _check_values(column: str, texts: Any, values: Values, at: Place) -> None:
    if column not in values:
        raise unknown("column", column, values, at)
    for text in texts:
        if not any(same(value, text) for value in values[column]):
            raise unknown(column, text, values[column], at)


def _comes_from_atlas(column: str, values: Values, inventory: Inventory) -> bool:
    """Whether the column is one, such as hemisphere, whose values only a step can give."""
    study = inventory.study
    return column not in values and column in study.design.measured and study.catalogue.columns[column].yields_to_study


def _check_contrasts(inventory: Inventory, values: Values) -> None:
    factors = inventory.study.design.factors
    for name, contrast in inventory.study.declared.get("contrasts", {}).items():
        at = ("study", "contrasts", name)
        if not contrast or not all(any(weights.values()) for weights in contrast.values()):
            raise Refusal("A contrast needs weights, such as {condition: {right: 1, left: -1}}.", at=at)
        for column, weights in contrast.items():
            if not _comes_from_atlas(column, values, inventory):
                _check_values(column, weights, values, (*at, column))
            if column in factors and factors[column].varies == "between" and len(weights) > 1:
                raise Refusal(f"No participant has two levels of {column}. Compare them in a test.", at=(*at, column))


def _check_hypotheses(inventory: Inventory, values: Values) -> None:
    study = inventory.study
    for name, hypothesis in study.hypotheses.items():
        at = ("study", "hypotheses", name)
        for column, clause in hypothesis.where.items():
            check_range(column, clause, values.get(column, ()), (*at, "where", column))
            if column in values or column not in study.catalogue.columns or column == "contrast":
                _check_values(column, wanted(clause), values, (*at, "where", column))
        if hypothesis.factor and hypothesis.against:
            raise Refusal("Give `factor` or `against`, not both.", at=at)
        if hypothesis.levels and not hypothesis.factor:
            raise Refusal("`levels` needs the `factor` that they belong to.", at=(*at, "levels"))
        if hypothesis.factor and not hypothesis.levels and hypothesis.expect != "different":
            raise Refusal(
                "A direction needs `levels`: the difference is the first minus the second.", at=(*at, "factor")
            )
        if hypothesis.predictor and not _comes_from_atlas(hypothesis.predictor, values, inventory):
            key = "factor" if hypothesis.factor else "against"
            _check_values(hypothesis.predictor, list(hypothesis.levels), values, (*at, key))


def _check_covariates(inventory: Inventory) -> list[str]:
    study, lookups = inventory.study, inventory.covariates.lookups
    warnings = []
    for file in (*study.covariates, *study.table_files):
        for lookup in (lookup for lookup in lookups if lookup.name != file.path):
            with located("study", "tables" if file.role == "table" else file.role):
                lookup.contradict(file.path, inventory.tables[file])
    recorded = dict.fromkeys(recording.keys["participant"] for recording in inventory.outlines)
    for file in (
        file for file in study.covariates if "participant" in file.columns and file.role not in PERSONAL_ROLES
    ):
        listed = inventory.tables[file]["participant"]
        listed_keys = {key_of("participant", name) for name in listed}
        lacking = [name for name in recorded if key_of("participant", name) not in listed_keys]
        if recorded and len(lacking) == len(recorded) and file.role != "phenotype":
            cause = f"{file.path} names {listing(listed, 3)}, but the recordings are of {listing(recorded, 3)}."
            raise Refusal(cause, at=("study", file.role))
        if lacking:
            warnings.append(f"{file.path} has no row for {listing(lacking)}.")
    return warnings
