// What stands around the traces: the legend, the probe, the spectrum and the lists.

import { MUTED, RULE, conditionColours, prepared, shade, write } from "./drawing.js";

export const byId = id => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function showLegend(outline, layers) {
  const entry = (colour, label, className = "") => {
    const swatch = element("i", { className });
    swatch.style.background = colour;
    return element("span", {}, swatch, label);
  };
  byId("legend").replaceChildren(
    ...layers.flatMap((traces, layer) => traces.components.map(([label, colour]) =>
      entry(shade(colour, layer) + (layers.length > 1 && !layer ? "77" : ""), layers.length > 1 ? `${label}, ${traces.label}` : label))),
    ...[...conditionColours(outline.events)].map(([name, colour]) => entry(colour, name, "block")),
  );
}

export function showProbe(outline, chosen, choose) {
  const probe = byId("probe"), ends = outline.channels.flatMap(channel => channel.ends ?? []);
  byId("unplaced").hidden = ends.length > 0;
  probe.toggleAttribute("hidden", !ends.length);
  if (!ends.length) return;
  const shape = (tag, attributes) => {
    const made = document.createElementNS(probe.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const xs = ends.map(([x]) => x), ys = ends.map(([, y]) => -y), left = Math.min(...xs), top = Math.min(...ys);
  const width = Math.max(...xs) - left, height = Math.max(...ys) - top, margin = .05 * Math.max(width, height);
  probe.setAttribute("viewBox", [left - margin, top - margin, width + 2 * margin, height + 2 * margin].join(" "));
  const box = probe.getBoundingClientRect(), pixel = Math.max((width + 2 * margin) / (box.width || 300), (height + 2 * margin) / (box.height || 240));
  const lines = [], optodes = [];
  outline.channels.forEach((channel, index) => {
    if (!channel.ends) return;
    const [[x1, y1], [x2, y2]] = channel.ends;
    const line = shape("line", { x1, y1: -y1, x2, y2: -y2, "data-channel": channel.name });
    line.classList.toggle("excluded", channel.excluded.length > 0);
    line.classList.toggle("chosen", index === chosen);
    line.appendChild(shape("title", {})).textContent = [channel.name, ...channel.excluded].join(". ");
    line.onclick = () => choose(index);
    lines.push(line);
    optodes.push(shape("circle", { cx: x1, cy: -y1, r: 3 * pixel, fill: "#1c2128" }), shape("circle", { cx: x2, cy: -y2, r: 3 * pixel, fill: "#fff" }));
  });
  probe.replaceChildren(...lines, ...optodes);
}

/** Both axes are logarithmic. Layers in different units are each put at their own height. */
export function drawSpectrum(spectra) {
  const { pen, width, height } = prepared(byId("spectrum")), present = spectra.filter(Boolean);
  const logs = spectrum => spectrum.power.flat().filter(power => power > 0).map(Math.log10);
  if (!present.some(spectrum => logs(spectrum).length)) return write(pen, "There are too few samples of this channel here.", 0, 12, MUTED);
  const left = 44, bottom = height - 20, frequencies = present.flatMap(spectrum => spectrum.frequencies).map(Math.log10);
  const slowest = Math.min(...frequencies), fastest = Math.max(...frequencies);
  const x = hertz => left + (Math.log10(hertz) - slowest) / (fastest - slowest) * (width - left - 10);
  const scale = unit => {
    const powers = present.filter(spectrum => spectrum.unit === unit).flatMap(logs);
    const high = Math.ceil(Math.max(...powers)), low = Math.max(high - 12, Math.floor(Math.min(...powers) - 1e-9));
    return { high, low, y: log => 18 + (high - Math.max(low, log)) / (high - low) * (bottom - 18) };
  };
  for (let decade = -5; decade < 3; decade++) for (const hertz of [1, 3].map(times => +(times * 10 ** decade).toPrecision(1))) {
    if (x(hertz) < left || x(hertz) > width - 10) continue;
    pen.fillStyle = RULE;
    pen.fillRect(x(hertz), 18, 1, bottom - 14);
    write(pen, hertz, x(hertz), bottom + 12, MUTED, "center");
  }
  const { high, low, y } = scale(present[0].unit), isMixed = present.some(spectrum => spectrum.unit !== present[0].unit);
  for (let log = high; log >= low; log -= Math.ceil((high - low) / 6)) write(pen, `1e${log}`, left - 6, y(log), MUTED, "right");
  write(pen, `${present[0].unit}²/Hz${isMixed ? " (the overlay has a scale of its own)" : ""}`, 0, 6, MUTED);
  write(pen, "Hz", 0, bottom + 12, MUTED);
  spectra.forEach((spectrum, layer) => spectrum?.power.forEach((powers, component) => {
    const own = scale(spectrum.unit);
    pen.globalAlpha = present.length > 1 && !layer ? .45 : 1;
    pen.strokeStyle = shade(spectrum.components[component][1], layer);
    pen.beginPath();
    powers.forEach((power, bin) => pen.lineTo(x(spectrum.frequencies[bin]), own.y(Math.log10(power))));
    pen.stroke();
  }));
}

const seconds = time => +time.toFixed(2);
export const spanName = span => `${seconds(span.start)} to ${seconds(span.stop)} s${span.channel ? ` of ${span.channel}` : ""}`;
export const eventName = event => `${event.trial ? `Trial ${event.trial}` : "Event"} (${event.condition}) at ${seconds(event.onset)} s`;

/** `go` has `channel`, `time` and `deleteMark`: what a click in a list does. */
export function showLists(outline, go) {
  const button = (label, onclick) => element("button", { type: "button", onclick }, label);
  const fill = (id, items, none) => byId(id).replaceChildren(...(items.length ? items : [[none]]).map(parts => element("li", {}, ...parts)));
  fill("left-out", [
    ...outline.channels.flatMap((channel, index) => channel.excluded.map(reason => [button(channel.name, () => go.channel(index)), reason])),
    ...outline.spans.map(span => [button(spanName(span), () => go.time(span.start, span.stop, span.channel)), span.reason]),
    ...outline.events.flatMap(event => event.excluded.map(reason => [button(eventName(event), () => go.time(event.onset, event.onset + event.duration)), reason])),
  ], "Nothing.");
  fill("marks", outline.marks.map(mark => [...outline.editing ? [button("Delete", () => go.deleteMark(mark))] : [], mark.said]), "None.");
  byId("marks-file").textContent = outline.editing ? `in ${outline.editing.file}` : "";
}
