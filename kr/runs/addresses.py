"""Finds the result that a user names."""

from kr.errors import Refusal, listing, unknown
from kr.runs.recorded import RecordedRun, Universe
from kr.runs.results import Result
from kr.terms import DATA

_RUNS = f"{DATA}/run/"


def bare(address: str) -> str:
    """Without the spaces and angle brackets that come with an IRI copied from a query."""
    return address.strip().strip("<>")


def run_named_in(address: str | None) -> str | None:
    """The id of the run that an IRI belongs to; None for any other address."""
    address = bare(address or "")
    return address.removeprefix(_RUNS).partition("/")[0] if address.startswith(_RUNS) else None


def find_universe(run: RecordedRun, name: str | None) -> Universe:
    """By default, the primary one."""
    run.require_results()
    universes = {universe.name: universe for universe in run.all_universes}
    if name is not None and name not in universes:
        raise unknown("universe", name, universes)
    return run.all_universes[0] if name is None else universes[name]


def find_result(run: RecordedRun, address: str, universe: str | None = None) -> Result:
    """`address` is the IRI of a result or of evidence, `STEP/ROW`, `STEP.OUTPUT/ROW` or a hypothesis's name."""
    address, owner = bare(address), run_named_in(address)
    if owner not in (None, run.id):
        raise Refusal(f"That result belongs to run {owner}, and this is run {run.id}.")
    chosen = find_universe(run, universe)
    stages = run.stages if owner else chosen.stages
    for evidence in run.evidence:
        if address in (evidence.iri, evidence.name) and evidence.stage in stages:
            if not evidence.result:
                raise Refusal(f"The verdict on {evidence.name} rests on no result. {evidence.reason or ''}")
            return evidence.result
    table, _, row = address.rpartition("/")
    outputs = [output for stage in stages for output in stage.outputs.values()]
    for output in outputs:
        if table in (output.rows_iri, output.address, output.full_address):
            if not (row.isdecimal() and int(row) < output.row_count):
                size = f"{output.address} has {output.row_count} rows, counted from 0"
                raise Refusal(f"There is no result '{address}': {size}.")
            return output.result(int(row))
    raise Refusal(
        f"There is no result '{address}'. Give an IRI from a query or from `kr results STEP --iris`, a hypothesis, "
        f"or STEP/ROW with one of: {listing(output.address for output in outputs)}."
    )
