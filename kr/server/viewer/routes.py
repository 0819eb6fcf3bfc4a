"""The viewer's two pages, and what their script asks for."""

import json
import math
import secrets
from contextlib import suppress
from dataclasses import dataclass
from hmac import compare_digest
from pathlib import Path
from typing import Any

import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from kr.errors import Refusal, unknown
from kr.ontology.graph import Graph
from kr.planning.study import RecordingEntry
from kr.query.scopes import current_runs
from kr.runs.listing import notices
from kr.runs.recorded import RecordedRun
from kr.server.addresses import with_query
from kr.server.guard import is_loopback
from kr.server.responses import page
from kr.server.served import Served
from kr.server.viewer.editing import Editor, Target, marks_on_disk, table_of, why_read_only
from kr.server.viewer.layers import RAW, clock_start_s
from kr.server.viewer.opened import Opened, Viewed
from kr.server.viewer.outline import Outline
from kr.server.viewer.ranking import WEAK_COUPLING, health_of
from kr.terms import IRI, KR, RDF
from kr.values.marks import Mark
from kr.values.recording import Recording
from kr.values.traces import components_of, extremes, spectrum, stretches, unit_of

_MOST_POINTS, _MOST_FREQUENCIES, _MOST_MARK_BYTES = 4096, 300, 8192


@dataclass(frozen=True)
class _Shown:
    """A layer's signal, whose first sample lies at `start_s` of the raw file."""

    signal: Recording
    start_s: float


def _number(request: Request, name: str, default: float) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(request.query_params.get(name, default))):
            return min(max(number, -1e9), 1e9)
    raise Refusal(f"`{name}` must be a number.")


def _marks_in(run: RecordedRun, recording: str) -> set[Mark]:
    return {mark for entry in run.described.recordings if entry.name == recording for mark in entry.marks}


def signals_address(graph: Graph, iri: IRI) -> str | None:
    """The viewer's page for a recording, or for a study that has some."""
    if KR.Recording in graph.all(iri, RDF.type):
        return with_query("/signals/view", {"study": graph.one(iri, KR.study), "recording": iri.leaf})
    return with_query("/signals", {"study": iri}) if graph.all(iri, KR.hasRecording) else None


class Viewer:
    def __init__(self, project: Served, edit: bool) -> None:
        self.project, self.opened = project, Opened(project, edit)
        self.editor = Editor() if edit else None
        self._secret = secrets.token_urlsafe() if edit else ""  # only this site's own pages can read it

    def routes(self) -> list[Route]:
        return [
            Route("/signals", self.recordings),
            Route("/signals/view", self.view),
            Route("/signals/outline", self.outline),
            Route("/signals/traces", self.traces),
            Route("/signals/spectrum", self.spectrum),
            Route("/signals/marks", self.mark, methods=["POST"]),
        ]

    def _viewed(self, request: Request) -> Viewed:
        return self.opened.viewed(request.query_params.get("study"), request.query_params.get("run"))

    def _recording(self, request: Request) -> tuple[Viewed, RecordingEntry]:
        viewed = self._viewed(request)
        return viewed, viewed.recording(request.query_params.get("recording", ""))

    def _shown(self, viewed: Viewed, recording: RecordingEntry, name: str) -> _Shown:
        layers = self.opened.layers(viewed, recording)
        if name not in layers:
            raise unknown("signal", name, layers)
        signal = self.opened.signal(viewed, recording, layers[name])
        return _Shown(signal, clock_start_s(layers[name].stage, recording.name))

    def _common(self, request: Request, viewed: Viewed) -> dict[str, Any]:
        """What both pages show: the recordings in their order, and the runs to choose from."""
        order = "worst" if request.query_params.get("order") == "worst" else None
        health = health_of(self.opened, viewed, measure=bool(order))
        if order:
            health = dict(sorted(health.items(), key=lambda pair: pair[1].badness, reverse=True))
        run, store = viewed.run, self.project.store
        commits = (commit for commit in current_runs(store.commits()) if commit.study == viewed.study.iri)
        runs = {commit.run.leaf: commit.analysis for commit in commits if commit.run}
        return {
            "viewed": viewed,
            "health": health,
            "runs": runs | ({run.id: run.analysis} if run else {}),
            "notices": notices(run.record.commit, store) if run else [],
            "asked_for": {"study": viewed.name, "run": run and run.id, "order": order},
        }

    def recordings(self, request: Request) -> Response:
        return page("recordings", weak=WEAK_COUPLING, **self._common(request, self._viewed(request)))

    def view(self, request: Request) -> Response:
        viewed, recording = self._recording(request)
        layers = self.opened.layers(viewed, recording).values()
        return page("viewer", recording=recording, layers=layers, secret=self._secret, **self._common(request, viewed))

    def outline(self, request: Request) -> Response:
        viewed, recording = self._recording(request)
        path, marks, faults = self._marks(viewed, recording)
        outline, has_raw = self._outline(viewed, recording, list(marks.values()), faults)
        changed = set(marks.values()) ^ _marks_in(viewed.run, recording.name) if viewed.run else set()
        if outline and viewed.run:
            same_trials = all(mark.action == "exclude" for mark in changed)
            outline.apply_run(viewed.run, recording.name, with_reading=not has_raw, with_trials=same_trials)
        plain = outline.plain() if outline else {"notices": [], "channels": []}
        plain["notices"] = faults + plain["notices"]
        plain["marks"] = [{"row": row, "said": str(mark), "onset": mark.onset_s} for row, mark in marks.items()]
        plain["has_raw"], plain["editing"] = has_raw, None
        if self.editor and has_raw and (reason := why_read_only(path)):
            plain["notices"].append(reason)
        elif self.editor and has_raw and path:
            conditions = viewed.study.conditions.values()
            markers = [marker for condition in conditions for marker in condition["marker"]]
            plain["editing"] = {"file": path.name, "undo": self.editor.last_change(path), "markers": markers}
        if changed:
            plain["notices"].append("The marks have changed since the run. Run again to see their effect.")
        return JSONResponse(plain)

    def _marks(self, viewed: Viewed, recording: RecordingEntry) -> tuple[Path | None, dict[int, Mark], list[str]]:
        """The table, the recording's marks by row, and what is wrong with the table."""
        stored, path = dict(enumerate(recording.marks)), None
        try:
            path = table_of(self.project.store, viewed.study) if viewed.is_live else None
            return path, marks_on_disk(path, viewed.study, recording) if path else stored, []
        except Refusal as refusal:
            return path, stored, [f"The marks cannot be read. {refusal}"]

    def _outline(
        self, viewed: Viewed, recording: RecordingEntry, marks: list[Mark], faults: list[str]
    ) -> tuple[Outline | None, bool]:
        """From the raw file and, where that is absent, from the first step whose signal is still in the cache."""
        for name in self.opened.layers(viewed, recording):
            try:
                shown = self._shown(viewed, recording, name)
            except Refusal as refusal:
                faults += [refusal.cause] if name == RAW else []
                continue
            outline = Outline(shown.signal, shown.start_s)
            if name == RAW:
                outline.apply_study(viewed.study, recording, self.opened.attributes(viewed.study, recording), marks)
            return outline, name == RAW
        return None, False

    def _window(self, request: Request, most: int) -> tuple[_Shown, range]:
        shown = self._shown(*self._recording(request), request.query_params.get("layer", RAW))
        start_s, stop_s = _number(request, "from", 0) - shown.start_s, _number(request, "to", 1e9) - shown.start_s
        return shown, stretches(shown.signal, start_s, stop_s, most)

    def traces(self, request: Request) -> Response:
        """Little-endian float32: channel × component × stretch × (least, greatest). A header says which these are."""
        shown, starts = self._window(request, int(np.clip(_number(request, "points", 1000), 1, _MOST_POINTS)))
        signal, index_of = shown.signal, {name: index for index, name in enumerate(shown.signal.names)}
        names = list(dict.fromkeys(request.query_params.getlist("channel"))) or signal.names
        present = [name for name in names if name in index_of] if starts else []
        bounds = np.empty((len(present), signal.data.shape[1], len(starts), 2), "<f4")
        for row, name in zip(bounds, present, strict=True):
            row[:] = extremes(signal.data[index_of[name]], starts)
        about = {
            "channels": [names.index(name) for name in present],
            "components": components_of(signal),
            "unit": unit_of(signal),
            "quantity": signal.quantity,
            "points": len(starts),
            "first": shown.start_s + (starts.start + (starts.step - 1) / 2) / signal.sampling_rate,
            "step": starts.step / signal.sampling_rate,
        }
        return Response(
            bounds.tobytes(), headers={"Kr-Traces": json.dumps(about)}, media_type="application/octet-stream"
        )

    def spectrum(self, request: Request) -> Response:
        shown, starts = self._window(request, 2**62)
        signal, name = shown.signal, request.query_params.get("channel", "")
        if name not in signal.names or len(starts) < 8:
            return JSONResponse(None)
        series = signal.data[signal.names.index(name), :, starts.start : starts.stop]
        frequencies, power = spectrum(series, signal.sampling_rate, _MOST_FREQUENCIES)
        about = {"components": components_of(signal), "unit": unit_of(signal)}
        return JSONResponse(about | {"frequencies": frequencies.tolist(), "power": np.nan_to_num(power).tolist()})

    def _require_own_page(self, request: Request) -> Editor:
        """Any one of these stops another site's page: it cannot hide its origin, nor read or send the secret."""
        if not self.editor:
            raise HTTPException(403, "This site is read-only. `kr serve --edit` lets the viewer write marks.")
        is_own = (
            is_loopback(request.url.hostname or "")
            and request.headers.get("origin") == f"http://{request.headers.get('host')}"
            and compare_digest(request.headers.get("kr-secret", "").encode(), self._secret.encode())
        )
        if not is_own:
            raise HTTPException(403, "Only the viewer's own page may write marks. If this is it, reload it.")
        return self.editor

    async def mark(self, request: Request) -> Response:
        editor, body = self._require_own_page(request), b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MOST_MARK_BYTES:
                raise HTTPException(413, f"A mark may have at most {_MOST_MARK_BYTES} bytes.")
        sent = None
        with suppress(ValueError, RecursionError):
            sent = json.loads(body)
        if not isinstance(sent, dict):
            raise Refusal("A mark is sent as a JSON object.")
        return await run_in_threadpool(self._change, request, editor, sent)

    def _change(self, request: Request, editor: Editor, sent: dict[str, Any]) -> Response:
        viewed, recording = self._recording(request)
        path = table_of(self.project.store, viewed.study)
        if reason := why_read_only(path):
            raise Refusal(reason)
        assert path
        raw = self._shown(viewed, recording, RAW).signal
        target = Target(path, viewed.study, recording, raw, self.opened.attributes(viewed.study, recording))
        if "undo" in sent:
            editor.undo(path)
        elif "delete" in sent:
            editor.delete(target, sent["delete"], sent.get("said"))
        else:
            editor.add(target, sent)
        return self.outline(request)
