// Draws the traces, with the events and bad spans behind them. Times are seconds on the raw file's clock.

export const INK = "#1c2128", MUTED = "#59636e", RULE = "#e3e8ed", LOST = "#a63c00";
const CONDITIONS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c"];
const TOP = 18, BOTTOM = 22;

/** A canvas's context in CSS pixels, cleared, with its width and height. */
export function prepared(canvas) {
  const { width, height } = canvas.getBoundingClientRect(), ratio = devicePixelRatio;
  canvas.width = Math.round(width * ratio) || 1;
  canvas.height = Math.round(height * ratio) || 1;
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.scale(ratio, ratio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return { pen, width, height };
}

export function write(pen, text, x, y, colour, align = "left") {
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

function caption(pen, text, x, y, colour) {
  pen.fillStyle = "#ffffffd9";
  pen.fillRect(x - 3, y - 7, pen.measureText(text).width + 6, 14);
  write(pen, text, x, y, colour);
}

const rounded = value => Math.abs(value) < 1e-3 && value || Math.abs(value) >= 1e5 ? value.toExponential(1) : String(+value.toPrecision(3));

/** Where times and rows lie on the canvas. */
export function frameOf(canvas, view) {
  const { width, height } = canvas.getBoundingClientRect();
  const left = width < 600 ? 54 : 70, right = width - (width < 600 ? 2 : 74);
  const perSecond = (right - left) / (view.to - view.from), rowHeight = (height - TOP - BOTTOM) / view.count;
  return {
    left, right, rowHeight, perSecond, top: TOP, bottom: height - BOTTOM, hasRanges: width >= 600,
    x: time => left + (time - view.from) * perSecond,
    time: x => view.from + (x - left) / perSecond,
    rowTop: channel => TOP + (channel - view.first) * rowHeight,
    channel: y => view.first + Math.max(0, Math.min(view.count - 1, Math.floor((y - TOP) / rowHeight))),
  };
}

/** Excluded trials share one grey, so they do not take a condition's colour. */
export function conditionColours(events) {
  const names = [...new Set(events.filter(event => !event.struck && !event.ignored).map(event => event.condition))].sort();
  return new Map(names.map((name, index) => [name, CONDITIONS[index % CONDITIONS.length]]));
}

/** An overlay is darker, so that it stands out from the same colours beneath it. */
export const shade = (colour, layer) => layer ? `#${colour.slice(1).replace(/../g, part => Math.round(parseInt(part, 16) * .55).toString(16).padStart(2, "0"))}` : colour;

function hatch(pen, colour) {
  const tile = new OffscreenCanvas(7, 7), small = tile.getContext("2d");
  small.strokeStyle = colour;
  small.moveTo(0, 7);
  small.lineTo(7, 0);
  small.stroke();
  return pen.createPattern(tile, "repeat");
}

function drawAxis(pen, frame, view) {
  const least = 70 / frame.perSecond, power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map(times => times * power).find(size => size >= least);
  for (let tick = Math.ceil(view.from / step); tick * step <= view.to; tick++) {
    const x = frame.x(tick * step);
    pen.fillStyle = RULE;
    pen.fillRect(x, frame.top, 1, frame.bottom - frame.top + 4);
    write(pen, +(tick * step).toFixed(3), x, frame.bottom + 12, MUTED, x > frame.right - 14 ? "right" : "center");
  }
  write(pen, "time (s)", 0, frame.bottom + 12, MUTED);
}

function drawEvents(pen, frame, events) {
  const colours = conditionColours(events), struck = hatch(pen, `${LOST}55`), height = frame.bottom - frame.top;
  let labelledTo = -Infinity;
  for (const event of events) {
    const x = frame.x(event.onset), width = event.duration * frame.perSecond;
    if (x > frame.right || x + width < frame.left) continue;
    const isLost = event.struck || event.excluded.length, colour = isLost ? LOST : colours.get(event.condition) ?? "#8c8c8c";
    pen.fillStyle = isLost ? struck : `${colour}${event.ignored ? "0c" : "1c"}`;
    pen.fillRect(x, frame.top, width, height);
    pen.fillStyle = `${colour}99`;
    pen.fillRect(x, frame.top - 3, 1, height + 3);
    const start = Math.max(x, frame.left);
    if (start < labelledTo) continue;
    write(pen, event.condition, start, 8, colour);
    labelledTo = start + pen.measureText(event.condition).width + 6;
  }
}

function drawSpans(pen, frame, outline) {
  const lines = hatch(pen, "#00000045");
  for (const span of outline.spans) {
    const x = frame.x(span.start), width = Math.max(2, (span.stop - span.start) * frame.perSecond);
    const top = span.channel ? frame.rowTop(outline.channels.findIndex(channel => channel.name === span.channel)) : frame.top;
    if (top < frame.top - 1 || top > frame.bottom - 1) continue;
    for (pen.fillStyle of ["#00000012", lines]) pen.fillRect(x, top, width, span.channel ? frame.rowHeight : frame.bottom - top);
    const start = Math.max(x, frame.left) + 3;
    if (x + width - start > pen.measureText(span.reason).width) caption(pen, span.reason, start, top + 8, INK);
  }
}

/** Each series' middle and extent. Bad spans and the outer 1% do not count, or one spike would flatten the rest. */
function measured(traces, name, spans) {
  const bad = new Uint8Array(traces.points), point = time => (time - traces.first) / traces.step;
  for (const span of spans.filter(span => !span.channel || span.channel === name)) {
    bad.fill(1, Math.max(0, Math.round(point(span.start))), Math.max(0, Math.round(point(span.stop)) + 1));
  }
  if (!bad.includes(0)) bad.fill(0);
  return traces.series.get(name)?.map((bounds, component) => {
    const lows = [], highs = [], stride = Math.ceil(traces.points / 300);
    for (let index = 0; index < traces.points; index += stride) {
      if (bad[index] || !Number.isFinite(bounds[2 * index] + bounds[2 * index + 1])) continue;
      lows.push(bounds[2 * index]);
      highs.push(bounds[2 * index + 1]);
    }
    const [least, most] = [lows, highs].map(values => Float32Array.from(values).sort()), rare = Math.floor(lows.length / 100);
    const low = least[rare], high = most.at(-1 - rare), median = (least[lows.length >> 1] + most[lows.length >> 1]) / 2;
    return { traces, component, bounds, median, middle: (low + high) / 2, extent: high - low || 0 };
  }) ?? [];
}

/** Series of one quantity share a scale, and one layer's lies on the other's median. Intensities of two wavelengths do not. */
function scaled(rows, view) {
  const group = series => series.traces.quantity + (series.traces.quantity === "intensity" ? series.component : "");
  const extents = rows.map(row => {
    const widest = {};
    for (const series of row.flat()) widest[group(series)] = Math.max(widest[group(series)] ?? 0, series.extent);
    return widest;
  });
  const usual = key => extents.map(widest => widest[key]).filter(Boolean).sort((a, b) => a - b);
  const medians = Object.fromEntries(Object.keys(Object.assign({}, ...extents)).map(key => [key, usual(key)[usual(key).length >> 1]]));
  rows.forEach(([under, over], row) => {
    for (const series of [...under, ...over ?? []]) {
      series.range = ((view.scale === "same" ? medians : extents[row])[group(series)] || 0) / view.gain;
      const beneath = under[series.component];
      if (beneath && beneath !== series && group(beneath) === group(series)) series.middle = series.median + beneath.middle - beneath.median;
    }
  });
}

/** Paints a band from each stretch's least to its greatest value into the image, one column of pixels at a time.
 *  As paths, a hundred channels take the canvas far longer. A gap in the data stays open, as NaN paints nothing. */
function paintSeries(image, frame, series, middleY, { colour, opacity, thickness }) {
  const { bounds, traces } = series, { data, width } = image, ratio = devicePixelRatio, last = traces.points - 1;
  const [red, green, blue] = colour.slice(1).match(/../g).map(part => parseInt(part, 16));
  const perUnit = series.range ? .9 * frame.rowHeight * ratio / series.range : 0, zeroY = middleY * ratio + series.middle * perUnit;
  const firstX = frame.x(traces.first) * ratio, stepX = traces.step * frame.perSecond * ratio, half = thickness * ratio / 2;
  const highest = Math.max(frame.top, middleY - 1.5 * frame.rowHeight) * ratio, lowest = Math.min(frame.bottom, middleY + 1.5 * frame.rowHeight) * ratio;
  const between = (place, end) => {
    const point = Math.min(Math.floor(place), last - 1), before = bounds[2 * point + end];
    return before + (place - point) * (bounds[2 * point + 2 + end] - before);
  };
  const stop = Math.min(frame.right * ratio, firstX + last * stepX);
  for (let column = Math.floor(Math.max(frame.left * ratio, firstX)); column < stop; column++) {
    const from = Math.max(0, (column - firstX) / stepX), to = Math.min(last, (column + 1 - firstX) / stepX);
    let low = Math.min(between(from, 0), between(to, 0)), high = Math.max(between(from, 1), between(to, 1));
    for (let point = Math.ceil(from); point < to; point++) {
      low = Math.min(low, bounds[2 * point]);
      high = Math.max(high, bounds[2 * point + 1]);
    }
    const top = Math.max(highest, zeroY - high * perUnit - half), bottom = Math.min(lowest, zeroY - low * perUnit + half);
    for (let y = Math.floor(top); y < bottom && top < bottom; y++) {
      const share = opacity * (Math.min(y + 1, bottom) - Math.max(y, top)), at = 4 * (y * width + column);
      data[at] += (red - data[at]) * share;
      data[at + 1] += (green - data[at + 1]) * share;
      data[at + 2] += (blue - data[at + 2]) * share;
    }
  }
}

function drawLabels(pen, frame, view, channels, rows) {
  const every = Math.ceil(11 / frame.rowHeight);
  channels.forEach((channel, row) => {
    const top = frame.rowTop(view.first + row), middle = top + frame.rowHeight / 2, isChosen = view.first + row === view.chosen;
    pen.fillStyle = RULE;
    if (every === 1) pen.fillRect(frame.left, top, frame.right - frame.left, 1);
    pen.fillStyle = "#dcebfa";
    if (isChosen) pen.fillRect(0, top, frame.left - 2, frame.rowHeight);
    if (row % every) return;
    write(pen, channel.name, 2, middle, channel.excluded.length ? LOST : INK);
    if (channel.distance && frame.rowHeight > 38) write(pen, `${channel.distance.toFixed(0)} mm`, 2, middle + 12, MUTED);
    const under = frame.hasRanges ? rows[row][0] : [], hasOwnScales = under[0]?.traces.quantity === "intensity";
    under.slice(0, hasOwnScales ? Math.max(1, frame.rowHeight / 11) : 1).forEach(({ range, traces }, index, shown) => {
      const colour = hasOwnScales ? traces.components[index][1] : MUTED;
      write(pen, `${rounded(range)} ${traces.unit}`, frame.right + 5, middle + 11 * (index - (shown.length - 1) / 2), colour);
    });
  });
  if (frame.hasRanges) write(pen, "range", frame.right + 5, 8, MUTED);
}

/** `layers` are the traces of the signal and of its overlay. `draft` is the span or the event that is being dragged. */
export function drawTraces(canvas, outline, view, layers, draft) {
  const { pen } = prepared(canvas), frame = frameOf(canvas, view);
  const channels = outline.channels.slice(view.first, view.first + view.count);
  const rows = channels.map(channel => layers.length ? layers.map(traces => measured(traces, channel.name, outline.spans)) : [[]]);
  scaled(rows, view);
  drawAxis(pen, frame, view);
  drawLabels(pen, frame, view, channels, rows);
  pen.beginPath();
  pen.rect(frame.left, 0, frame.right - frame.left, frame.bottom);
  pen.clip();
  drawEvents(pen, frame, outline.events);
  const image = pen.getImageData(0, 0, canvas.width, canvas.height), middleOf = row => frame.rowTop(view.first + row + .5);
  channels.forEach((channel, row) => rows[row].forEach((layer, index) => layer.forEach(series => {
    const opacity = (channel.excluded.length ? .35 : 1) * (layers.length > 1 && !index ? .45 : .85);
    const colour = shade(series.traces.components[series.component][1], index);
    paintSeries(image, frame, series, middleOf(row), { colour, opacity, thickness: index ? 1.5 : 1 });
  })));
  pen.putImageData(image, 0, 0);
  channels.forEach(({ excluded }, row) => {
    if (excluded.length && frame.rowHeight >= 11) caption(pen, `Left out: ${excluded[0]}`, frame.left + 3, middleOf(row), LOST);
  });
  drawSpans(pen, frame, outline);
  if (!draft) return;
  const isInRow = draft.channel !== undefined;
  pen.fillStyle = "#0b5cad44";
  pen.fillRect(frame.x(draft.start), isInRow ? frame.rowTop(draft.channel) : frame.top,
    Math.max(2, (draft.stop - draft.start) * frame.perSecond), isInRow ? frame.rowHeight : frame.bottom - frame.top);
}

export function drawOverview(canvas, outline, view) {
  const { pen, width, height } = prepared(canvas), perSecond = width / outline.last, colours = conditionColours(outline.events);
  const bar = (colour, start, stop, inset) => {
    pen.fillStyle = colour;
    pen.fillRect(start * perSecond, inset, Math.max(1.5, (stop - start) * perSecond), height - 2 * inset);
  };
  bar("#f0f3f6", 0, outline.last, 0);
  for (const event of outline.events) bar(`${colours.get(event.condition) ?? "#8c8c8c"}88`, event.onset, event.onset + event.duration, 7);
  for (const span of outline.spans) bar("#00000066", span.start, span.stop, 3);
  bar("#0b5cad22", view.from, view.to, 0);
  pen.strokeStyle = "#0b5cad";
  pen.strokeRect(view.from * perSecond + .5, .5, Math.max(1, (view.to - view.from) * perSecond - 1), height - 1);
}
