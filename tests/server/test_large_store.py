"""The site on a store whose index holds only the result rows that queries have needed."""

import pytest

from kr.query.index_writer import Holdings, read_state
from tests.server.client import Client

ROWS = 20_000


@pytest.fixture
def large(project, tmp_path):
    lines = (f"p{row % 10},c{row // 10},hbo,{row}\n" for row in range(ROWS))
    (tmp_path / "values.csv").write_text("participant,channel,chromophore,estimate\n" + "".join(lines))
    project.run(
        {"analysis": "means", "steps": {"people": {"use": "average", "from": "study.values"}}},
        {"study": "large", "tables": {"values": "values.csv"}},
    )
    return project


def test_the_page_of_a_term_waits_for_no_result_to_be_indexed(large):
    with large.serve(port=0) as server:
        site = Client(server.url)
        assert "There may be more, such as results." in site("/term/HbO").text
        assert "See where this property is used" in site("/term/estimate").text
    tables = Holdings.decode(read_state(large.store.root / "index/current")).partial.values()
    assert tables and not any(table.held for table in tables)
