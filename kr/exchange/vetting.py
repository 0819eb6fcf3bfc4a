"""What an export may state. It speaks of its own run and study alone, so it cannot alter what others' queries see."""

import gzip
import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from types import UnionType
from urllib.parse import quote

from kr.errors import Refusal
from kr.ontology.catalogue import catalogue
from kr.ontology.files import ontology
from kr.ontology.graph import Graph
from kr.store.commit import Commit, Draft, as_quads, parse
from kr.store.migrations import readable_format
from kr.store.record import Record, damaged
from kr.store.row_table import RowTable
from kr.terms import DATA, IRI, KR, PROV, RDF, RDFS, SKOS, camel, study_iri

# For each class, the datatypes of the facts by which kr orders, names and finds its members.
_TYPES: dict[IRI, dict[IRI, type | UnionType]] = {
    KR.File: {KR.path: str, KR.sha256: str, KR.size: int},
    KR.Package: {KR.version: str},
    KR.Universe: {KR.position: int, KR.hasStage: IRI, RDFS.label: str},
    KR.Stage: {KR.position: int, KR.executes: IRI},
    KR.Execution: {KR.stage: IRI, KR.executes: IRI, KR.recording: IRI, PROV.used: IRI},
    KR.Output: {KR.position: int, KR.stage: IRI, KR.name: str, KR.rowCount: int, KR.layout: str},
    KR.Parameter: {KR.name: str, KR.property: IRI},
    KR.TestedComparison: {KR.outcomeColumn: str, KR.nullValue: int | float, KR.signColumn: str, KR.looksToward: int},
    KR.TermPredictor: {KR.position: int, KR.predictorColumn: str, KR.predictorPower: int},
    KR.HeldPredictor: {KR.position: int, KR.predictorColumn: str, KR.heldAt: str | int | float, KR.heldAtMean: bool},
}
_OWNED = (f"{DATA}/run/", f"{DATA}/study/")
_SHARED = re.compile(rf"^<((?!{re.escape(DATA)}/(?:run|study)/)[^>]*)> (.*) <[^>]*> \.\n".encode(), re.MULTILINE)


def _foreign(subject: str) -> Refusal:
    return Refusal(f"It makes statements about <{subject}>, which belongs to neither its run nor its study.")


def commit_of(head: Graph, run: IRI) -> Commit:
    """The commit that a run's own facts state."""
    version = readable_format(head.one(run, KR.formatVersion), "This export")
    commit = Commit(head.need(run, PROV.endedAtTime), head.need(run, KR.study), head.need(run, KR.studyVersion), run)
    commit.analysis, commit.status = head.need(run, KR.analysis), head.need(run, KR.status)
    commit.format_version = version
    commit.reproduces = head.one(run, KR.reproduces)
    commit.outdated = head.one(run, KR.outdated) is True
    sound = {
        "end time": isinstance(commit.time, datetime) and commit.time.tzinfo is not None and commit.time.year > 1970,
        "study": isinstance(commit.study, IRI) and commit.study == study_iri(commit.study.leaf),
        "study version": isinstance(commit.version, IRI) and commit.version.startswith(f"{commit.study}/version/"),
        "analysis": isinstance(commit.analysis, str),
        "status": commit.status in ontology().instances(KR.Status),
        "original": isinstance(commit.reproduces, IRI | None),
    }
    lacking = [name for name, holds in sound.items() if not holds]
    if lacking:
        raise Refusal(f"The record is damaged: the run has no valid {lacking[0]}.")
    # Every later commit of the store would be dated after it.
    if commit.time > datetime.now(UTC) + timedelta(days=1):
        raise Refusal(f"Its run ends in the future, on {commit.time:%Y-%m-%d}. Check this computer's clock.")
    return commit


def name_study(commit: Commit, study_facts: Graph) -> None:
    """Give the commit the name and id that the export states of its study."""
    commit.study_name, commit.study_id = (
        study_facts.need(commit.study, KR.name),
        study_facts.one(commit.study, KR.studyId),
    )
    if type(commit.study_name) is not str or not commit.study_name or type(commit.study_id or "") is not str:
        raise Refusal("The record is damaged: its study's name and id must be text.")


def require_own_links(commit: Commit, triples: bytes) -> None:
    """Refuse an export that links to another run or study, or holds a second study."""
    own_stems = "|".join(re.escape(iri.removeprefix(f"{DATA}/")) for iri in (commit.run or "", commit.study))
    for link in re.finditer(
        rf"> <({re.escape(DATA)}/(?=run/|study/)(?!(?:{own_stems})[/>])[^>\n]*)> \.\n".encode(), triples
    ):
        line = triples[triples.rfind(b"\n", 0, link.start()) + 1 : link.end()].decode()
        read = line.startswith(f"<{commit.study}/file/query/") and line.split(" ")[1] == f"<{PROV.wasDerivedFrom}>"
        if not read and line != f"<{commit.run}> <{KR.reproduces}> <{commit.reproduces}> .\n":
            raise Refusal(f"It links to <{link[1].decode()}>, which belongs to neither its run nor its study.")
    stated = f"> <{RDF.type}> <{KR.Study}> .\n".encode()
    if triples.count(stated) != triples.count(f"<{commit.study}".encode() + stated):
        raise Refusal("An export of kr holds one study, and this has more.")


def require_own_rows(commit: Commit, table: RowTable) -> None:
    """The same of a table of results, which must be the run's, and has only IRIs and literals in its cells."""
    if not table.iri.startswith(f"{commit.run}/"):
        raise _foreign(f"{table.iri}/0")
    if any(term.startswith(("_:", "<<")) for term in table.terms()):
        raise Refusal(f"The record is damaged: a row of <{table.iri}> has a blank node or a quoted triple.")
    cells = (
        f"<{table.iri}/0> <{column.predicate}> {term} .\n" for column in table.columns for term in column.terms or ()
    )
    require_own_links(commit, "".join(cells).encode())


def may_keep_shared(subject: IRI, lines: Collection[str]) -> bool:
    """Whether to keep what an export says of something that is neither its run's nor its study's.

    It may describe a lab's own terms. Of kr's, it may say what a lab may, and label the properties of its own columns.
    Where the installed ontology has the word, the statements are dropped.
    """
    if subject.startswith(_OWNED):
        raise _foreign(subject)
    if not subject.startswith(KR[""]):
        return subject not in ontology().facts and not subject.startswith("http://www.w3.org/")
    facts = parse(as_quads(lines, subject)).facts[subject]
    stems = [KR[quote(camel(str(label)), safe="")] for label in facts.get(RDFS.label, [])]
    if set(facts) - {RDFS.label, SKOS.altLabel, KR.mitigatedBy} or any(subject not in (s, f"{s}Label") for s in stems):
        raise _foreign(subject)
    return not stems or subject not in ontology().facts


def deferring(draft: Draft, other_studies: Iterable[bytes]) -> Draft:
    """The draft, less what it would add to a shared term that the quads of other studies already describe."""
    stated = {triple for quads in other_studies for triple in _SHARED.findall(quads)}
    subjects = {subject for subject, _ in stated}
    graphs, draft.commit.graphs = draft.commit.graphs, []

    def kept(match: re.Match[bytes]) -> bytes:
        return b"" if match[1] in subjects and match.groups() not in stated else match[0]

    for graph in graphs:
        if graph.role in ("description", "names"):
            quads = _SHARED.sub(kept, gzip.decompress(draft.content[graph.digest]))
            draft.add_quads(graph.iri, graph.role, graph.scope, quads)
        else:
            draft.commit.graphs.append(graph)
    return draft


def _require_datatypes(graph: Graph) -> None:
    for subject, facts in graph.facts.items():
        for stated_class in facts.get(RDF.type, ()):
            for term, datatype in _TYPES.get(stated_class, {}).items():
                if not all(isinstance(value, datatype) for value in facts.get(term, ())):
                    raise Refusal(f"The record is damaged: <{subject}> has the wrong sort of <{term}>.")


def _require_comparisons(record: Record, output: IRI) -> None:
    """Each row's comparison can be read, and its levels and columns are text."""
    for comparison in set(record.comparisons(output).values()):
        names = [*comparison.adjusted_for, *(level for predictor in comparison.term for level in predictor.levels)]
        if not all(type(name) is str for name in names) or comparison.looks not in (-1, 0, 1):
            raise Refusal(f"The record is damaged: what <{output}> compares cannot be read.")


def _require_rows(record: Record, output: IRI) -> None:
    if not record.graph.one(output, KR.layout) or record.commit.status != KR.Complete:
        return
    numbers = set(record.rows(output).having(RDF.type, [f"<{KR.Result}>"]).nonzero()[0].tolist())
    stated = record.graph.need(output, KR.rowCount)
    if len(numbers) != stated or max(numbers, default=-1) != stated - 1:
        table = f"{record.step_name(record.graph.need(output, KR.stage))}.{record.graph.need(output, KR.name)}"
        missing = next(number for number in range(len(numbers) + 1) if number not in numbers)
        detail = f"row {missing} is missing" if missing < stated else f"it has {len(numbers)}"
        raise Refusal(f"The record is damaged: the table {table} should have {stated} rows, and {detail}.")
    record.table(output, catalogue())


def require_outputs(record: Record) -> None:
    """Refuse rows that no step gave, as forgetting could not tell whose data are in them."""
    tables = {record.rows_graph(output) for output in record.graph.instances(KR.Output)}
    for graph in record.commit.graphs:
        if graph.role == "rows" and graph.iri not in tables:
            raise Refusal(f"The record is damaged: no step has the table <{graph.iri}>.")


def require_whole(record: Record) -> None:
    """Refuse a record on which a later command would stumble."""
    graph, study, name = record.graph, record.commit.study, record.commit.study_name
    for part in (graph, record.description):
        _require_datatypes(part)
    if {*record.description.all(study, RDFS.label), *record.description.all(study, KR.name)} != {name}:
        raise Refusal(f"The record is damaged: its study must be called {name}. To rename it, use --as.")
    with damaged("its list of steps"):
        for stage in record.stages():
            record.step_name(stage)
            stored = [graph.one(output, KR.digest) for output in record.outputs(stage).values()]
            for file in filter(None, [*stored, *graph.all(stage, KR.preview)]):
                record.file(file)
            for output in record.outputs(stage).values():
                _require_rows(record, output)
                _require_comparisons(record, output)
    if record.commit.status == KR.Complete and not (record.universes and record.stages(record.universes[0])):
        raise Refusal("The record is damaged: the run has no steps.")
