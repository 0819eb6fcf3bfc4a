"""All that a run warned of, as sentences."""

from kr.errors import listing
from kr.runs.recorded import RecordedRun
from kr.terms import IRI, KR, RDFS


def finding_text(run: RecordedRun, finding: IRI) -> str:
    """A broken method rule, with the analyst's reason if it was waived."""
    message, waiver = run.graph.one(finding, RDFS.label), run.graph.one(finding, KR.waiver)
    return f"{message} Waived: {waiver}" if waiver else message


def warnings_of(run: RecordedRun) -> list[str]:
    """About the study, the method rules, each step of the primary universe, and the recordings that were lost."""
    graph = run.graph
    warnings = list(graph.all(run.iri, KR.warning))
    for finding in graph.instances(KR.Finding):
        warnings.append(f"{graph.one(graph.one(finding, KR.about), KR.name)}: {finding_text(run, finding)}")
    for stage in [] if run.failure else run.primary:
        places: dict[str, list[str]] = {}
        for execution in stage.executions:
            for warning in graph.all(execution, KR.warning):
                places.setdefault(warning, []).append(execution.leaf)
        for warning, recordings in places.items():
            warnings.append(
                f"{stage.name}: {warning}" + (f" ({listing(recordings, 3)})" if stage.per_recording else "")
            )
    for exclusion in run.left_out:
        if exclusion.what == "recording" and exclusion.rule != "study":
            warnings.append(f"Recording {exclusion.keys['recording']} was left out. {exclusion.reason}")
    return list(dict.fromkeys(warnings))
