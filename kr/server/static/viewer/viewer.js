// The viewer's state, its requests and its controls. The address holds the view, so that it can be bookmarked.

import { drawOverview, drawTraces, frameOf } from "./drawing.js";
import { draftOf, eventAt, markOf } from "./marking.js";
import { byId, drawSpectrum, element, eventName, showLegend, showLists, showProbe, spanName } from "./panels.js";

const root = byId("viewer"), canvas = byId("traces"), asked = new URLSearchParams(location.search);
const MENUS = ["layer", "over", "rows", "scale"];
const view = { from: 0, to: 1, first: 0, count: 1, chosen: 0, gain: 1, scale: "own" };
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
let outline, layers = [], gesture = null;

async function request(path, parameters = [], options = {}) {
  const response = await fetch(`/signals/${path}${root.dataset.query}&${new URLSearchParams(parameters)}`, options);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function say(message, isFault = false) {
  byId("status").textContent = message;
  byId("status").className = isFault ? "notice" : "note";
}

const chosenLayers = () => [byId("layer").value, byId("over").value].filter(Boolean);

async function fetchTraces(layer) {
  const frame = frameOf(canvas, view), names = outline.channels.slice(view.first, view.first + view.count).map(channel => channel.name);
  const extent = { layer, from: view.from, to: view.to, points: Math.round(frame.right - frame.left) };
  const response = await request("traces", [...Object.entries(extent), ...names.map(name => ["channel", name])]);
  const traces = JSON.parse(response.headers.get("Kr-Traces")), numbers = new Float32Array(await response.arrayBuffer());
  const components = traces.components.length, size = 2 * traces.points;
  traces.series = new Map(traces.channels.map((name, row) => [names[name], traces.components.map((_, component) => {
    const index = row * components + component;
    return numbers.subarray(index * size, (index + 1) * size);
  })]));
  traces.label = layer === byId("layer").options[0].value ? "raw" : layer.replace(":", " ");
  return traces;
}

async function fetchSpectra() {
  const channel = outline.channels[view.chosen].name, extent = { channel, from: view.from, to: view.to };
  const spectra = await Promise.all(chosenLayers().map(async layer => (await request("spectrum", { layer, ...extent })).json()));
  byId("spectrum-of").textContent = `of ${channel}, ${extent.from.toFixed(0)} to ${extent.to.toFixed(0)} s`;
  drawSpectrum(spectra);
}

function draw() {
  drawTraces(canvas, outline, view, layers, gesture?.draft);
  drawOverview(byId("overview"), outline, view);
}

function addressed(address, withView) {
  const url = new URL(address, location.href);
  for (const menu of MENUS) url.searchParams.set(menu, byId(menu).value);
  url.searchParams.set("channel", outline.channels[view.chosen].name);
  if (withView) for (const end of ["from", "to"]) url.searchParams.set(end, view[end].toFixed(2));
  return url;
}

/** One request is under way at a time, and the next is for the view as it is by then. */
let isStale = false, isFetching = false, remembering;
async function refresh() {
  isStale = true;
  if (isFetching) return requestAnimationFrame(draw);
  isFetching = true;
  canvas.setAttribute("aria-busy", true);
  try {
    while (isStale) {
      isStale = false;
      layers = await Promise.all(chosenLayers().map(fetchTraces));
      draw();
      showLegend(outline, layers);
      canvas.dispatchEvent(new Event("drawn"));
      if (!isStale) await fetchSpectra();
    }
  } catch (error) {
    layers = [];
    draw();
    say(error.message, true);
  }
  isFetching = false;
  canvas.setAttribute("aria-busy", false);
  clearTimeout(remembering);
  remembering = setTimeout(() => history.replaceState(null, "", addressed(location.href, true)), 200);
}

function showTimes(from, to) {
  const length = clamp(to - from, Math.min(outline.last, 10 / outline.rate), outline.last);
  view.from = clamp((from + to - length) / 2, 0, outline.last - length);
  view.to = view.from + length;
  refresh();
}

function zoom(factor, at = (view.from + view.to) / 2) {
  if (factor < 1 && view.to - view.from <= 10.01 / outline.rate) return;
  showTimes(at - (at - view.from) * factor, at + (view.to - at) * factor);
}

const pan = seconds => showTimes(view.from + seconds, view.to + seconds);

function choose(channel, first = view.first) {
  view.count = Math.min(+byId("rows").value, outline.channels.length);
  view.scale = byId("scale").value;
  view.chosen = clamp(channel, 0, outline.channels.length - 1);
  view.first = clamp(clamp(first, view.chosen - view.count + 1, view.chosen), 0, outline.channels.length - view.count);
  showProbe(outline, view.chosen, choose);
  refresh();
}

function showOutline() {
  byId("notices").replaceChildren(...outline.notices.map(text => element("p", { className: "notice" }, text)));
  if (!outline.channels.length) return;
  byId("tools").hidden = !outline.editing;
  Object.assign(byId("undo"), { disabled: !outline.editing?.undo, title: outline.editing?.undo ?? "" });
  const markers = new Set([...outline.editing?.markers ?? [], ...outline.events.map(event => event.marker)]);
  byId("markers").replaceChildren(...[...markers].map(value => element("option", { value })));
  showLists(outline, {
    channel: choose,
    time(start, stop, name) {
      showTimes(start - 10, stop + 10);
      if (name) choose(outline.channels.findIndex(channel => channel.name === name));
    },
    deleteMark: mark => send({ delete: mark.row, said: mark.said }),
  });
}

async function send(change) {
  const undone = outline.editing.undo, headers = { "Content-Type": "application/json", "Kr-Secret": root.dataset.secret };
  try {
    outline = await (await request("marks", [], { method: "POST", headers, body: JSON.stringify(change) })).json();
    say(change.undo ? `Undone: ${undone}` : `Saved in ${outline.editing.file}: ${outline.editing.undo}`);
    showOutline();
  } catch (error) {
    say(error.message, true);
  }
  choose(view.chosen);
}

function amplify(factor) {
  view.gain *= factor;
  draw();
}

function step(direction) {
  const link = root.querySelector(`a[rel=${direction}]`);
  if (link) location.assign(outline?.channels.length ? addressed(link.href, false) : link.href);
}

const KEYS = {
  "+": () => zoom(.5), "=": () => zoom(.5), "-": () => zoom(2), 0: () => { view.gain = 1; showTimes(0, outline.last); },
  ArrowLeft: () => pan((view.from - view.to) / 4), ArrowRight: () => pan((view.to - view.from) / 4),
  ArrowUp: () => choose(view.chosen - 1), ArrowDown: () => choose(view.chosen + 1),
  PageUp: () => choose(view.chosen - view.count, view.first - view.count), PageDown: () => choose(view.chosen + view.count, view.first + view.count),
  "]": () => amplify(1.5), "[": () => amplify(1 / 1.5),
  u: () => outline.editing?.undo && send({ undo: true }),
};

addEventListener("keydown", event => {
  const direction = { n: "next", p: "prev" }[event.key], isAltGr = event.getModifierState("AltGraph");
  if (event.target.matches("input, select") || (!isAltGr && (event.ctrlKey || event.metaKey || event.altKey))) return;
  if (direction) return step(direction);
  if (!outline?.channels.length || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});

function placeOf(pointer) {
  const frame = frameOf(canvas, view), box = canvas.getBoundingClientRect(), x = pointer.clientX - box.left;
  return { x, time: clamp(frame.time(x), view.from, view.to), channel: frame.channel(pointer.clientY - box.top), perSecond: frame.perSecond };
}

function describe({ time, channel, perSecond }) {
  const { name, excluded } = outline.channels[channel], event = eventAt(outline, time, 4 / perSecond);
  const spans = outline.spans.filter(span => span.start <= time && time <= span.stop && (!span.channel || span.channel === name));
  const said = [`${name} at ${time.toFixed(2)} s`, ...excluded, ...spans.map(span => `${spanName(span)}: ${span.reason}`)];
  if (event) said.push(`${eventName(event)}, marker ${event.marker}`, ...event.excluded);
  byId("readout").textContent = said.join(" · ");
}

function listenToPointer() {
  canvas.onpointerdown = pointer => {
    if (pointer.button) return;
    const from = placeOf(pointer), tool = outline.editing ? byId("tool").value : "pan";
    gesture = { tool, from, last: from, isDrag: false, event: eventAt(outline, from.time, 6 / from.perSecond) };
    canvas.setPointerCapture(pointer.pointerId);
    describe(from);
  };
  canvas.onpointermove = pointer => {
    const place = placeOf(pointer);
    describe(place);
    if (!gesture || !(gesture.isDrag ||= Math.abs(place.x - gesture.from.x) > 3)) return;
    gesture.draft = draftOf(gesture.tool, gesture.event, gesture.from, place);
    if (gesture.tool.endsWith("span") || gesture.tool === "move") requestAnimationFrame(draw);
    else pan((gesture.last.x - place.x) / place.perSecond);
    gesture.last = place;
  };
  canvas.onpointerup = () => {
    if (!gesture) return;
    const { tool, event, from, draft, isDrag } = gesture;
    gesture = null;
    if (isDrag && !tool.endsWith("span") && tool !== "move") return;
    if (tool === "pan") return choose(from.channel);
    try {
      send(markOf(tool, outline, event, from, draft, isDrag));
    } catch (error) {
      say(error.message, true);
    }
  };
  canvas.onpointercancel = () => {
    gesture = null;
    draw();
  };
  canvas.addEventListener("wheel", wheel => {
    wheel.preventDefault();
    const place = placeOf(wheel), sideways = wheel.shiftKey ? wheel.deltaY || wheel.deltaX : wheel.deltaX;
    if (wheel.shiftKey || Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) pan(sideways / place.perSecond);
    else zoom(Math.exp(clamp(wheel.deltaY, -200, 200) / 300), place.time);
  }, { passive: false });
  byId("overview").onpointerdown = byId("overview").onpointermove = pointer => {
    if (pointer.buttons) pan(pointer.offsetX / byId("overview").clientWidth * outline.last - (view.from + view.to) / 2);
  };
}

function listenToControls() {
  for (const menu of MENUS) byId(menu).onchange = () => {
    say("");
    choose(view.chosen);
  };
  for (const button of root.querySelectorAll("[data-key]")) button.onclick = KEYS[button.dataset.key];
  for (const link of root.querySelectorAll("a[rel]")) link.onpointerdown = link.onfocus = () => { link.href = addressed(link.href, false); };
  byId("undo").onclick = KEYS.u;
  byId("tool").onchange = () => {
    canvas.classList.toggle("marking", byId("tool").value !== "pan");
    byId("marker").parentElement.hidden = !["add", "relabel"].includes(byId("tool").value);
  };
  byId("run")?.addEventListener("change", () => {
    const url = addressed(location.href, true);
    url.searchParams.set("run", byId("run").value);
    location.assign(url);
  });
  addEventListener("resize", () => choose(view.chosen));
}

async function open() {
  outline = await (await request("outline")).json();
  byId("loading").hidden = true;
  showOutline();
  if (!outline.channels.length) return;
  byId("drawn").hidden = byId("panels").hidden = false;
  if (!outline.has_raw) byId("layer").selectedIndex = 1;
  for (const menu of MENUS) {
    if ([...byId(menu).options].some(option => option.value === asked.get(menu))) byId(menu).value = asked.get(menu);
  }
  listenToPointer();
  listenToControls();
  const [from, to] = [Number(asked.get("from")), Number(asked.get("to"))];
  Object.assign(view, from >= 0 && from < Math.min(to, outline.last) ? { from, to: Math.min(to, outline.last) } : { to: outline.last });
  choose(outline.channels.findIndex(channel => channel.name === asked.get("channel")));
}

open().catch(error => Object.assign(byId("loading"), { className: "notice", textContent: error.message, hidden: false }));
