"""Drafting and checking a study's description, and looking up the terms that it may use."""

import json
import os
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kr.errors import Refusal, suggest, unknown
from kr.terms import KR, SKOS
from kr.verbs.base import Rows, Verbs

if TYPE_CHECKING:
    import pandas as pd

    from kr.annotation.review import Remark
    from kr.engine.run import Described
    from kr.engine.sources import Sources
    from kr.syntax.analysis import Analysis

_SCHEMAS = ".schemas"


@dataclass
class Checked:
    """`classes` are what the study is inferred to be. A check passes unless a remark is an error."""

    classes: list[str] = field(default_factory=list)
    remarks: list["Remark"] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not any(each.level == "error" for each in self.remarks)

    def rows(self) -> Rows:
        return Rows.of([vars(each) for each in self.remarks], "level where message fix")

    def frame(self) -> "pd.DataFrame":
        return self.rows().frame()


class Annotating(Verbs):
    def _sources(self) -> "Sources":
        """Drafting and checking use a store's cache, but make no store."""
        from kr.engine.sources import Sources
        from kr.store.cache import Cache

        return Sources(Cache(self.store.root / "cache" if self.store.root.is_dir() else None))

    def init(self, folder: str | Path = ".", *, output: str | Path | None = None) -> Path:
        """Draft a study file from a folder's recordings, as its study.yaml or as `output`. Nothing is overwritten."""
        from kr.annotation.draft import draft_study
        from kr.engine.workers import Workers
        from kr.syntax.files import STUDY_FILE
        from kr.syntax.schemas import KINDS

        if not Path(folder).is_dir():
            raise Refusal("There is no such folder.", file=str(folder))
        target, data = Path(output or Path(folder, STUDY_FILE)), Path(folder).resolve()
        if target.exists():
            raise Refusal("It exists already. Move it away, or name another file with --output.", file=str(target))
        home = target.parent.resolve()
        way = Path(os.path.relpath(data, home) if data.drive == home.drive else data).as_posix()
        with Workers(progress=self.progress) as workers:
            text = draft_study(data, "" if way == "." else f"{way}/", self.catalogue, self._sources(), workers)
        (home / _SCHEMAS).mkdir(parents=True, exist_ok=True)
        for kind in KINDS:
            (home / _SCHEMAS / f"{kind}.json").write_text(json.dumps(self.schema(kind)), "utf-8")
        target.write_text(f"# yaml-language-server: $schema={_SCHEMAS}/study.json\n{text}", "utf-8")
        return target

    def schema(self, kind: str) -> dict[str, Any]:
        """The JSON Schema of a study or an analysis file."""
        from kr.syntax.schemas import json_schema

        return json_schema(kind, self.catalogue)

    def check(
        self,
        analysis: str | Path | None = None,
        study: str | Path = ".",
        *,
        data: str | Path | None = None,
        reasoner: str | None = None,
    ) -> Checked:
        """Check a study, and an analysis on it, without running or storing anything. `reasoner` may be "hermit"."""
        from kr.annotation import review
        from kr.annotation.describe import describe
        from kr.engine.workers import Workers
        from kr.syntax.files import open_analysis, open_study, ready_analyses

        if reasoner not in (None, "hermit"):
            raise unknown("reasoner", reasoner, ["hermit"])
        for path in filter(None, (study, data, None if analysis in ready_analyses() else analysis)):
            if not Path(path).exists():
                hint = f" {suggest(path, ready_analyses())}" if path is analysis else ""
                raise Refusal(f"There is no such file or folder.{hint}", file=str(path))
        base = Path(data or (study if Path(study).is_dir() else Path(study).parent)).resolve()
        checked, described, opened = Checked(), None, None
        try:
            with Workers(progress=self.progress) as workers, ExitStack() as files:
                declared = files.enter_context(open_study(Path(study), self.catalogue))
                described = describe(declared, base, self.catalogue, self._sources(), workers, self.store)
                if analysis:
                    opened = files.enter_context(open_analysis(analysis, self.catalogue))
                    checked.remarks += _plan_remarks(opened, described)
                    described.study.require_signals()
        except Refusal as refusal:
            place = str(refusal).removesuffix(refusal.cause).removesuffix(": ")
            checked.remarks.insert(0, review.Remark("error", place, refusal.cause))
        if described:
            checked.classes = [self.catalogue.label(kind) for kind in review.inferred_classes(described)]
            checked.remarks += review.consult_hermit(described) if reasoner else []
            checked.remarks += [review.Remark("warning", "data", each) for each in described.warnings]
            checked.remarks += [*review.gaps(described), *review.open_threats(described, opened)]
        return checked

    def term_rows(self, text: str | None = None) -> Rows:
        """As `terms`, without pandas."""
        from kr.ontology.lookup import Glossary, folded

        graph, found = self.catalogue.graph, []
        kinds = dict.fromkeys(graph.one(each, KR.valuesFrom) for each in graph.subjects(KR.linkedBy))
        glossaries = [(kind, Glossary(graph, kind)) for kind in kinds if kind != KR.RivalExplanation]
        for kind, glossary in glossaries:
            for term in glossary.members:
                synonyms = graph.all(term, SKOS.altLabel)
                names = [glossary.label(term), glossary.label(kind), *synonyms]
                if not text or glossary.find(text) == term or any(folded(text) in folded(name) for name in names):
                    found.append([names[0], names[1], ", ".join(synonyms), graph.one(term, SKOS.definition), str(term)])
        if not found:
            near = next(filter(None, (each.nearest(text or "", 0.75) for _, each in glossaries)), None)
            raise Refusal(f"No term is called '{text}'." + (f" Did you mean '{near}'?" if near else ""))
        return Rows(["term", "kind", "synonyms", "definition", "iri"], found)

    def terms(self, text: str | None = None) -> "pd.DataFrame":
        """The terms that a study file may name, or those whose label, synonym or kind holds `text`."""
        return self.term_rows(text).frame()


def _plan_remarks(analysis: "Analysis", described: "Described") -> list["Remark"]:
    from kr.annotation.review import Remark
    from kr.planning.checks import make_plan

    study = described.study
    plan = make_plan(analysis, study, lambda file: described.sources.table(file, study))
    return [
        Remark("warning", f"steps.{each.step.name}", each.message + (f" Waived: {each.waiver}" if each.waiver else ""))
        for each in plan.findings
    ]
