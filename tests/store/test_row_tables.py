"""Result rows are stored as columns, and their triples are a view."""

import gzip
import json
import math
import re
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pyoxigraph as ox
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kr import Project, Refusal
from kr.ontology.catalogue import catalogue
from kr.store import forgetting, row_table
from kr.store.commit import ending
from kr.store.result_tables import as_columns, as_results
from kr.store.row_reading import read_rows
from kr.store.row_table import Column, RowTable
from kr.store.rows import Vocabulary
from kr.terms import DATA, KR, PROV, RDF, XSD, study_iri
from kr.values.packing import columns_of, pack
from tests.store.test_forgetting import MEAN, everything, table_study
from tests.support import analysis

ROWS, STUDY = DATA.child("run", "r", "rows", "step", "table"), study_iri("s")
COLUMNS = {"estimate": float, "region": object, "my note": object, "n": np.int64, "flag": bool}
ROW = st.tuples(st.floats(), st.text(), st.none() | st.text(), st.integers(-(2**63), 2**63 - 1), st.booleans())
AWKWARD = [
    (math.nan, "", "", 2**63 - 1, True),
    (math.inf, "a/b c>", None, -(2**63), False),
    (-math.inf, "左", 'µ "quoted" \\ \r\n\t\x00\x7f\u2028 🧠', 2**53 + 1, True),
    (-0.0, "%41", f'<{ROWS}/0> <{KR.estimate}> "2" <{ROWS}> .\n', 0, False),
    (5e-324, "nan", "NaN", 1, False),
]


def results_of(rows):
    cells = zip(COLUMNS.items(), zip(*rows, strict=True), strict=True)
    table = columns_of({name: np.array(column, dtype=kind) for (name, kind), column in cells})
    makers = np.array([DATA.child(number % 2) if number % 3 else None for number in range(len(rows))], dtype=object)
    vocabulary = Vocabulary(STUDY, [], catalogue())
    results = as_results(ROWS, table, vocabulary, {KR.step: "step"}, {PROV.wasGeneratedBy: makers})
    return table, json.dumps(vocabulary.layout(table)), results


def expected_triples(rows):
    """Made with Oxigraph's terms, and none of kr's code."""
    for number, (estimate, region, note, n, flag) in enumerate(rows):
        escaped = "".join(chr(b) if re.fullmatch(rb"[\w.~-]", bytes([b])) else f"%{b:02X}" for b in region.encode())
        facts = {
            RDF.type: ox.NamedNode(KR.Result),
            KR.step: ox.Literal("step"),
            PROV.wasGeneratedBy: ox.NamedNode(f"{DATA}/{number % 2}") if number % 3 else None,
            KR.estimate: None if math.isnan(estimate) else estimate.hex(),
            KR.region: ox.NamedNode(f"{STUDY}/region/{escaped}"),
            KR.myNote: None if note is None else ox.Literal(note),
            KR.n: ox.Literal(n),
            KR.flag: ox.Literal(flag),
        }
        yield from ((f"{ROWS}/{number}", term, str(value)) for term, value in facts.items() if value is not None)


def parsed(blocks):
    """By a strict parser, and with each double's bits."""
    for quad in ox.parse(b"".join(blocks), ox.RdfFormat.N_QUADS):
        value = quad.object
        if isinstance(value, ox.Literal) and value.datatype.value == XSD.double:
            assert re.fullmatch(r"-?INF|NaN|-?[\d.]+(e[+-]?\d+)?", value.value)
            value = float(value.value).hex()
        yield quad.subject.value, quad.predicate.value, str(value)


@given(st.lists(ROW, min_size=1))
@example(AWKWARD)
@example([(float(number), f"r{number}", None, 7, True) for number in range(1100)])  # two blocks, and two-byte places
def test_the_view_has_each_cell_and_both_forms_give_the_table_back_bit_for_bit(rows):
    table, layout, results = results_of(rows)
    stored = RowTable.unpack(ROWS, len(rows), results.pack())
    blocks = list(stored.triples(end=ending(ROWS)))
    assert list(parsed(blocks)) == list(expected_triples(rows))
    assert stored.count() == sum(block.count(b"\n") for block in blocks)
    for form in (stored, read_rows(ROWS, blocks, ending(ROWS))):
        assert pack(as_columns(form, layout, len(rows), catalogue())) == pack(table)


def test_some_predicates_of_some_rows(monkeypatch):
    monkeypatch.setattr(row_table, "_ROWS_AT_ONCE", 2)
    _, _, results = results_of(AWKWARD)
    rows, predicates = results.having(KR.flag, [f'"false"^^<{XSD.boolean}>']), {KR.estimate, KR.myNote}
    subjects = {f"{ROWS}/{number}" for number in (1, 3, 4)}
    expected = [triple for triple in expected_triples(AWKWARD) if triple[0] in subjects and triple[1] in predicates]
    chosen = RowTable(ROWS, len(AWKWARD), results.columns_of(predicates))
    assert list(parsed(chosen.triples(rows))) == expected and len(expected) == 5


def test_a_column_may_have_more_terms_than_two_bytes_can_number():
    terms = [f"<x:{number}>" for number in range(2**16 + 1)]
    packed = RowTable(ROWS, len(terms), [Column.of_terms(KR.region, terms, np.arange(len(terms)))]).pack()
    assert RowTable.unpack(ROWS, len(terms), packed).having(KR.region, {terms[-1]}).nonzero()[0].tolist() == [2**16]


def test_whatever_a_hand_has_added_to_rows_is_kept():
    statements = [
        (0, KR.estimate, f'"1.5"^^<{XSD.double}>'),
        (1, KR.p, f'"NaN"^^<{XSD.double}>'),
        (2, KR.estimate, '"unknown"@en'),
        (0, KR.estimate, f'"2.5"^^<{XSD.double}>'),
        (0, KR.estimate, f'"1.5"^^<{XSD.double}>'),
        (2, KR.n, f'"1{"0" * 30}"^^<{XSD.integer}>'),
    ]
    lines = [f"<{ROWS}/{row}> <{predicate}> {term}{ending(ROWS)}".encode() for row, predicate, term in statements]
    for blocks in (lines, [b"".join(lines)]):
        table = RowTable.unpack(ROWS, 3, read_rows(ROWS, blocks, ending(ROWS)).pack())
        assert sorted(b"".join(table.triples(end=ending(ROWS))).splitlines(keepends=True)) == sorted(set(lines))


@pytest.mark.parametrize(
    "damage",
    [
        lambda packed: packed[:-1],
        lambda packed: packed + b"\0",
        lambda packed: packed[:-1] + b"\x09",
        lambda packed: packed[5:],
        lambda packed: packed.partition(b"\n")[0],
        lambda packed: packed.replace(b"[5,", b"[5000000000000,", 1),
        lambda packed: packed.replace(b'"d"', b'"f"', 1),
        lambda packed: packed.replace(b'["\\"step\\""]', b"[7]", 1),
        lambda packed: packed.replace(b'["\\"step\\""]', b"[]", 1),
        lambda packed: packed.replace(b'\\"step\\"', b"<x:> .\\n<x:> <x:> <x:>", 1),
    ],
)
def test_a_damaged_table_is_refused(damage):
    with pytest.raises(Refusal, match=r"The record is damaged: the rows of <.*/step/table> cannot be read"):
        RowTable.unpack(ROWS, len(AWKWARD), damage(results_of(AWKWARD)[2].pack()))


def test_an_edited_table_is_refused_in_the_store_and_in_an_export(project):
    project.run(*table_study())
    exported = project.export("run.nq").read_text()
    row = re.search(r"<(\S*/rows/each/\w+)/1>", exported)[1]
    edits = {
        f"<{row}/1> <{KR.region}> _:mine .": "has a blank node",
        f'<{row}/one> <{KR.estimate}> "1" .': "is no row of a table",
        f'<{row}/999999999> <{KR.estimate}> "1" .': "claims far more cells",
        f'<{row}s/0> <{KR.estimate}> "1" .': "no step has the table",
        f'<{row}/4> <{KR.estimate}> "1" .': "should have 4 rows, and has 5",
        f"<{row}/1> <{KR.region}> <{DATA}/study/other/region/a> .": "links to .* neither its run nor its study",
        f'<{ROWS}/0> <{KR.estimate}> "1" .': "statements about .* neither its run nor its study",
        f'<{row}/1> <{KR.estimate}> "high" .': "column 'estimate' .* is not all double",
    }
    for line, message in edits.items():
        Path("edited.nq").write_text(f"{exported}{line}\n")
        with pytest.raises(Refusal, match=message):
            Project("other").import_("edited.nq")
    assert not Project("other").store.commits()

    path = project.store.path_of(project.record().graphs[row])
    packed = gzip.decompress(path.read_bytes())
    path.write_bytes(gzip.compress(packed.replace(struct.pack("<d", 77.125), struct.pack("<d", 7.125))))
    with pytest.raises(Refusal, match="has been altered"):
        Project().results("each")
    assert [fault.file for fault in project.verify().faults] == [f"graphs/{path.name}"]


@pytest.mark.parametrize("room", [2**28, 0])
def test_forgetting_leaves_no_byte_of_the_person_in_any_table(project, monkeypatch, room):
    monkeypatch.setattr(forgetting, "_COMMITS_A_JOB", 1)
    monkeypatch.setattr(forgetting, "_PREPARED_BYTES", room)
    names = ["ann1", "Zoë7", "bob2", "Zoë7", "dan4"]
    sites = ["left", "left", "left", "scar_tissue", "left"]
    rows = {"participant": names, "region": sites, "estimate": [1.5, 77.125, 2.5, 88.375, 4.0]}
    pd.DataFrame(rows).to_csv("t.csv", index=False)
    Path("study.yaml").write_text("study: s\ntables: {t: t.csv}")
    runs = [project.run(analysis(MEAN), "study.yaml").id for _ in range(2)]
    Project("other").import_(project.export("run.ttl"))
    traces = ["Zoë7".encode(), b"Zo%C3%AB7", b"scar_tissue", struct.pack("<d", 77.125), struct.pack("<d", 88.375)]
    for holder, held_runs in ((project, runs), (Project("other"), runs[1:])):
        assert all(trace in everything(holder.store.root) for trace in traces)
        plan = holder.forget("Zoë7")
        assert (plan.runs, plan.results) == (held_runs, 3 * len(held_runs))  # with the group's row of their site
        assert not any(trace in everything(holder.store.root) for trace in traces) and holder.verify()
        assert holder.results("each").estimate.tolist() == [1.5, 2.5, 4.0]
        assert holder.results("group").outdated.tolist() == [True]
