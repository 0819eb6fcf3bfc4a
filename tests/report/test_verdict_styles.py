"""Each verdict that the ontology knows can be drawn and shown."""

from kr.ontology.files import ontology
from kr.report.drawings.multiverse import _VERDICTS
from kr.report.templating import environment
from kr.runs.recorded import word_for
from kr.terms import KR


def test_every_verdict_has_a_marker_and_every_decisive_one_a_colour():
    words = {word_for(verdict, ontology()) for verdict in ontology().instances(KR.Verdict)}
    assert {"supported", "contradicted", "inconclusive"} <= words <= set(_VERDICTS)
    templates = environment()
    style = templates.get_template("style.css").render()
    for word in words - {"inconclusive"}:
        assert f".verdict.{templates.filters['css_class'](word)} " in style
