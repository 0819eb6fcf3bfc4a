"""Hypotheses across runs and universes."""

from typing import TYPE_CHECKING, Any

from kr.errors import Refusal, unknown
from kr.store.record import Record
from kr.syntax.records import in_order
from kr.terms import IRI, KR, PROV, RDFS, SKOS
from kr.verbs.base import Rows, Verbs

if TYPE_CHECKING:
    import pandas as pd

_STATISTICS = ("estimate", "ci_low", "ci_high", "p", "p_adjusted", "bayes_factor", "n", "unit")


class Multiverse(Verbs):
    def specification_rows(self, hypothesis: str | None = None, run: object = None) -> Rows:
        record, catalogue = self.record(run), self.catalogue
        graph, by_stage, tables = record.graph, {}, {}  # type: ignore[var-annotated]
        for node in graph.instances(KR.Evidence):
            stage = graph.one(graph.one(node, PROV.wasGeneratedBy), KR.stage)
            found = {"hypothesis": graph.one(node, KR.hypothesis).leaf, "step": record.step_name(stage)}
            found |= {
                "verdict": graph.one(node, KR.verdict).rpartition("#")[2].lower(),
                "scale": graph.one(stage, KR.scale),
            }
            if result := graph.one(node, KR.result):
                if stage not in tables:
                    tables[stage] = record.table(next(iter(record.outputs(stage).values())), catalogue)
                found |= {
                    name: cells.tolist()[int(result.leaf)]
                    for name, cells in tables[stage].items()
                    if name in _STATISTICS
                }
            by_stage.setdefault(stage, []).append(found | {"result": result})
        rows = [
            {"universe": graph.one(universe, RDFS.label)} | _choices(record, universe) | found
            for universe in record.universes
            for stage in record.stages(universe)
            for found in by_stage.get(stage, [])
        ]
        if not rows:
            raise Refusal(
                f"Run {record.run.leaf} tests no hypothesis. Give the study `hypotheses`, and a step `tests: all`."
            )
        if hypothesis and hypothesis not in (names := dict.fromkeys(row["hypothesis"] for row in rows)):
            raise unknown("tested hypothesis", hypothesis, names)
        questions = dict.fromkeys(question for universe in record.universes for question in _choices(record, universe))
        statistics = [name for name in _STATISTICS if any(name in row for row in rows)]
        columns = list(
            dict.fromkeys(["hypothesis", "step", "universe", *questions, *statistics, "verdict", "scale", "result"])
        )
        return Rows(
            columns, [[row.get(name) for name in columns] for row in rows if hypothesis in (None, row["hypothesis"])]
        )

    def multiverse(self, hypothesis: str | None = None, *, run: object = None) -> "pd.DataFrame":
        """Each hypothesis's result in every universe, the primary one first. Compare estimates only within a `scale`."""
        return self.specification_rows(hypothesis, run).frame()

    def robustness(self, *, run: object = None) -> list[dict[str, Any]]:
        """For each hypothesis: agreement, the joint test, the estimates' ranges, and the choices by falling influence."""
        record, ontology = self.record(run), self.catalogue.graph
        graph = record.graph

        def facts(node: IRI, **terms: IRI) -> dict[str, Any]:
            return {name: graph.one(node, term) for name, term in terms.items()}

        shares = {"universes": KR.universeCount, "supported": KR.supportedShare}
        found = []
        for node in graph.instances(KR.Robustness):
            choices: list[dict[str, Any]] = [
                facts(asked, choice=KR.name, influence=KR.influence)
                | {
                    "options": [
                        facts(o, option=KR.option, mean_z=KR.meanZ, **shares)
                        for o in in_order(graph, graph.all(asked, KR.hasOption))
                    ]
                }
                for asked in graph.all(node, KR.hasInfluence)
            ]
            ranges = in_order(graph, graph.all(node, KR.hasRange))
            found.append(
                facts(
                    node,
                    hypothesis=RDFS.label,
                    step=KR.name,
                    **shares,
                    same_sign=KR.signAgreement,
                    same_verdict=KR.verdictAgreement,
                )
                | facts(node, mean_t=KR.meanT, joint_p=KR.jointPValue, arrangements=KR.arrangements, reason=KR.reason)
                | {
                    "ranges": [
                        facts(
                            r,
                            scale=KR.scale,
                            universes=KR.universeCount,
                            least=KR.least,
                            median=KR.median,
                            greatest=KR.greatest,
                        )
                        for r in ranges
                    ],
                    "choices": sorted(choices, key=lambda each: -(each["influence"] or 0)),
                    "suspicions": [
                        ontology.one(guard, SKOS.definition, guard) for guard in graph.all(node, KR.suspects)
                    ],
                    "iri": node,
                }
            )
        return found


def _choices(record: Record, universe: IRI) -> dict[str, str]:
    graph = record.graph
    return {graph.one(choice, KR.name): graph.one(choice, KR.option) for choice in graph.all(universe, KR.hasChoice)}
