// Turns a drag or a click into a row of the table of marks. A place is { time, channel }, the channel by its index.

import { byId } from "./panels.js";

const milliseconds = time => Math.round(time * 1000) / 1000;

/** The event whose onset is nearest, if that is within `reach` seconds; else one that lasts over this time. */
export function eventAt(outline, time, reach) {
  const distance = event => Math.abs(event.onset - time);
  const byDistance = outline.events.toSorted((one, other) => distance(one) - distance(other));
  return byDistance.find(event => distance(event) <= reach) ?? byDistance.find(event => event.onset <= time && time <= event.onset + event.duration);
}

/** What is shaded while the pointer is down. */
export function draftOf(tool, event, from, to) {
  if (tool === "move" && event) {
    const start = event.onset + to.time - from.time;
    return { start, stop: start + event.duration };
  }
  if (!tool.endsWith("span")) return null;
  return { start: Math.min(from.time, to.time), stop: Math.max(from.time, to.time), channel: tool === "span" ? undefined : from.channel };
}

/** The mark's cells. Throws an error that says what to do, if the gesture does not make one. */
export function markOf(tool, outline, event, from, draft, isDrag) {
  const reason = byId("reason").value, marker = byId("marker").value, channel = outline.channels[from.channel].name;
  if (tool === "channel") return { action: "exclude", channel, reason };
  if (tool.endsWith("span")) {
    if (!isDrag) throw new Error("Drag across the span to exclude it.");
    const cells = { onset: milliseconds(draft.start), duration: milliseconds(draft.stop - draft.start) };
    return { action: "exclude", ...cells, channel: tool === "span" ? null : channel, reason };
  }
  if ((tool === "add" || tool === "relabel") && !marker.trim()) throw new Error("Fill in the marker first.");
  if (tool === "add") return { action: "add", onset: milliseconds(from.time), marker, reason };
  if (!event) throw new Error("There is no event here.");
  const named = { action: tool, onset: milliseconds(event.onset), marker: event.marker, reason };
  if (tool === "move" && !isDrag) throw new Error("Drag the event to its new onset.");
  return { ...named, to: { move: draft && milliseconds(draft.start), relabel: marker }[tool] };
}
