"""Drafts a study file, and checks one, before anything is run. Neither makes a store."""

import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from kr.annotation import review
from kr.annotation.adding import describe, place_of
from kr.annotation.draft import draft_study
from kr.annotation.review import Remark
from kr.engine.run import Described, Runner
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, StepFailure, listing, suggest, unknown
from kr.ontology.catalogue import Catalogue
from kr.planning.plan import Plan
from kr.rows import Rows
from kr.store.cache import Cache
from kr.store.log import Store
from kr.syntax.files import STUDY_FILE, Given, open_analysis, open_study, ready_analyses
from kr.syntax.schemas import KINDS, json_schema
from kr.values.parts import BASIC_TOPICS

if TYPE_CHECKING:
    import pandas as pd

_SCHEMAS = ".schemas"


@dataclass
class Checked:
    """`classes` are what the study is inferred to be. A check passes unless a remark is an error.

    `general_threats` names those of the open threats that every fNIRS study faces.
    """

    classes: list[str] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    general_threats: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not any(remark.level == "error" for remark in self.remarks)

    def rows(self) -> Rows:
        return Rows.of(map(vars, self.remarks), "level where message fix")

    def frame(self) -> "pd.DataFrame":
        return self.rows().frame()


def _sources(store: Store) -> Sources:
    """With the store's cache, if there is a store."""
    return Sources(Cache(store.root / "cache" if (store.root / "format").is_file() else None))


def write_draft(store: Store, catalogue: Catalogue, folder: str | Path, output: str | Path | None) -> Path:
    """Write a study file for the recordings in `folder`, with the schemas that an editor needs beside it."""
    if not Path(folder).is_dir():
        raise Refusal("There is no such folder.", file=str(folder))
    target, data = Path(output or Path(folder, STUDY_FILE)), Path(folder).resolve()
    if target.exists():
        raise Refusal("It exists already. Move it away, or name another file with --output.", file=str(target))
    home = target.parent.resolve()
    to_data = Path(os.path.relpath(data, home) if data.drive == home.drive else data).as_posix()
    with Workers() as workers:
        text = draft_study(data, "" if to_data == "." else f"{to_data}/", catalogue, _sources(store), workers)
    (home / _SCHEMAS).mkdir(parents=True, exist_ok=True)
    for kind in KINDS:
        (home / _SCHEMAS / f"{kind}.json").write_text(json.dumps(json_schema(kind, catalogue)), "utf-8")
    target.write_text(f"# yaml-language-server: $schema={_SCHEMAS}/study.json\n{text}", "utf-8")
    return target


def check_study(
    store: Store,
    catalogue: Catalogue,
    analysis: Given | None,
    study: Given,
    data: str | Path | None,
    reasoner: str | None,
    quick: bool = False,
) -> Checked:
    """A fault in the study or the analysis becomes a remark. Only a missing file or folder is refused.

    Some refusals rest on the samples, so unless `quick` the analysis is tried, and its results are thrown away.
    """
    if reasoner not in (None, "hermit"):
        raise unknown("reasoner", reasoner, ["hermit"])
    _require_paths(analysis, study, data)
    checked, described, opened = Checked(), None, None
    try:
        with Workers() as workers, ExitStack() as files:
            declared = files.enter_context(open_study(study, catalogue))
            described = describe(declared, place_of(study, data), catalogue, _sources(store), workers, store)
            store.refuse_forgotten(described.draft(store.now()))
            if analysis:
                opened = files.enter_context(open_analysis(analysis, catalogue))
                runner = Runner(opened, described, store)
                checked.remarks += _plan_remarks(runner.plan)
                if any(stage.per_recording for stage in runner.plan.stages):
                    described.study.require_signals()
                if not quick:
                    runner.rehearse(workers)
            if quick or not analysis:
                checked.remarks += _doubt_remarks(described)
    except Refusal as refusal:
        checked.remarks.insert(0, Remark("error", refusal.place, refusal.cause))
    except StepFailure as failure:
        checked.remarks.insert(0, Remark("error", "steps", str(failure)))
    if described:
        checked.classes = [catalogue.label(kind) for kind in review.inferred_classes(described)]
        checked.remarks += review.consult_hermit(described) if reasoner else []
        checked.remarks += [Remark("warning", "data", warning) for warning in described.warnings]
        checked.remarks += review.unplaced_probes(described)
        checked.remarks += [*review.gaps(described), *review.open_threats(described, opened)]
        general = review.general_threats(described)
        threats = (remark.where for remark in checked.remarks if remark.level == "threat")
        checked.general_threats = [threat for threat in threats if threat in general]
    return checked


def _require_paths(analysis: Given | None, study: Given, data: str | Path | None) -> None:
    for path in (study, data):
        if path and not isinstance(path, Mapping) and not Path(path).exists():
            raise Refusal("There is no such file or folder.", file=str(path))
    if not analysis or isinstance(analysis, Mapping) or analysis in ready_analyses():
        return
    if not Path(analysis).exists():
        raise Refusal(f"There is no such file or folder. {suggest(analysis, ready_analyses())}", file=str(analysis))


def _doubt_remarks(described: Described) -> list[Remark]:
    """A basic doubt stops every analysis of the recording. Any other stops only the steps that need the fact."""
    remarks = []
    for topic, cases in described.doubts.items():
        level = "error" if topic in BASIC_TOPICS else "warning"
        remarks.append(Remark(level, f"Recording {listing(cases, 3)}", str(next(iter(cases.values())))))
    return remarks


def _plan_remarks(plan: Plan) -> list[Remark]:
    remarks = []
    for finding in plan.findings:
        waived = f" Waived: {finding.waiver}" if finding.waiver else ""
        remarks.append(Remark("warning", f"steps.{finding.step.name}", finding.message + waived))
    return list(dict.fromkeys(remarks))
