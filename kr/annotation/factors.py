"""Which names a study's factors may have, and which of a factor's keys go together."""

from kr.errors import Place, Refusal, unknown
from kr.planning.study import IDENTIFYING_KEYS, Study

_KEY_OF_PATH = "task"  # the one column that says what was measured and comes from a recording's path


def check_factor_declarations(study: Study) -> None:
    for name, factor in study.declared.get("factors", {}).items():
        at = ("study", "factors", name)
        _check_name(study, name, at)
        if "scale" in factor and "levels" in factor:
            raise Refusal("A factor has `levels`, or is a quantity with a `scale`, and not both.", at=at)
        columns = [column for file in (*study.covariates, *study.table_files) for column in file.columns]
        if "scale" in factor and name not in columns:
            raise unknown("column", name, columns, at)
        if "baseline" in factor and factor["baseline"] not in factor.get("levels", []):
            raise Refusal("The `baseline` must be one of the factor's `levels`.", at=(*at, "baseline"))


def _check_name(study: Study, name: str, at: Place) -> None:
    design = study.design
    if name == "time":
        raise Refusal(
            "In kr's results, `time` is the seconds from a trial's onset, so no factor can have that name. "
            'Call it `session` if it is the visit, as in `recordings: "{participant}/{session}.snirf"`, '
            "or else `timepoint`. Use the same name in the paths, the conditions and the tables' headings.",
            at=at,
        )
    if name in (*IDENTIFYING_KEYS, *design.measured, *design.computed) and name != _KEY_OF_PATH:
        cause = f"'{name}' is a key or result column, so no factor can have that name."
        raise Refusal(f"{cause} Choose another.", at=at)
    is_key = any(name in recording.keys for recording in study.recordings)
    if is_key and name in design.condition_factors:
        raise Refusal(f"The recordings' paths give {name}, so no condition can. Take it out of their `factors`.", at=at)
