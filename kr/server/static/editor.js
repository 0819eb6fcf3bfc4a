// Highlighting and completion for the query form, which also works without them. Text is only ever set as text.

const KEYWORDS = `SELECT CONSTRUCT DESCRIBE ASK WHERE PREFIX BASE DISTINCT REDUCED FROM NAMED GRAPH OPTIONAL UNION MINUS
  LATERAL FILTER BIND VALUES UNDEF AS GROUP ORDER BY HAVING ASC DESC LIMIT OFFSET NOT IN EXISTS COUNT SUM MIN MAX AVG
  SAMPLE GROUP_CONCAT SEPARATOR STR LANG LANGMATCHES DATATYPE BOUND IRI URI BNODE RAND ABS CEIL FLOOR ROUND CONCAT
  STRLEN UCASE LCASE ENCODE_FOR_URI CONTAINS STRSTARTS STRENDS STRBEFORE STRAFTER YEAR MONTH DAY HOURS MINUTES SECONDS
  TIMEZONE TZ NOW UUID STRUUID MD5 SHA1 SHA256 SHA384 SHA512 COALESCE IF STRLANG STRDT SAMETERM ISIRI ISURI ISBLANK
  ISLITERAL ISNUMERIC REGEX SUBSTR REPLACE`.split(/\s+/);
const TOKEN = new RegExp(
  [
    /(?<comment>#.*)/u,
    /(?<iri><[^<>"{}|^`\s]*>)/u,
    /(?<literal>"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|\d+(?:\.\d+)?(?:[eE][+-]?\d+)?)/u,
    /(?<variable>[?$][\p{L}\d_]+)/u,
    /(?<word>[\p{L}_][\p{L}\d_-]*)?(?<term>:[\p{L}\d_%-]*)|(?<bare>[\p{L}_][\p{L}\d_]*)/u,
  ].map((part) => part.source).join("|"),
  "gu",
);
const MOST_OFFERS = 50;

const editor = document.querySelector(".editor");
const [layer, input, list] = editor.children;
let vocabulary = { prefixes: {}, terms: {} };
let offers = [];
let chosen = 0;
let isPicked = false; // whether the user has asked for the offers, or moved among them
const faults = JSON.parse(editor.dataset.faults);

function element(name, text, className = "") {
  return Object.assign(document.createElement(name), { textContent: text, className });
}

function tokens() {
  return [...input.value.matchAll(TOKEN)].map((found) => {
    let kind = ["comment", "iri", "literal", "variable", "term", "bare"].find((each) => found.groups[each]);
    if (kind === "bare" && (found[0] === "a" || KEYWORDS.includes(found[0].toUpperCase()))) kind = "keyword";
    return { kind, text: found[0], start: found.index, end: found.index + found[0].length };
  });
}

// Returns the tokens, each with the element that shows it.
function highlight() {
  const found = tokens();
  const text = input.value;
  const marked = text === input.defaultValue ? faults : [];
  const lines = [element("span", "", "line")];
  const write = (start, end, kind) => {
    const isFault = marked.some(([from, to]) => from < end && start < to);
    const pieces = text.slice(start, end).split("\n").map((piece) => element(isFault ? "mark" : "span", piece, kind));
    pieces.forEach((piece, index) => {
      if (index) lines.push(element("span", "", "line"));
      lines.at(-1).append(piece);
      if (isFault) lines.at(-1).classList.add("faulty");
    });
    return pieces.at(-1);
  };
  const writePlain = (start, end) => {
    for (const edge of [...marked.flat().filter((edge) => start < edge && edge < end), end]) {
      write(start, edge, "");
      start = edge;
    }
  };
  let at = 0;
  for (const token of found) {
    writePlain(at, token.start);
    token.element = write(token.start, token.end, token.kind);
    at = token.end;
  }
  writePlain(at, text.length);
  layer.replaceChildren(...lines);
  return found;
}

// Pairs of a word and its meaning: first those that begin with what was typed, then those that hold it.
function candidates(token, all) {
  const typed = token.text.toLowerCase();
  const name = typed.slice(typed.indexOf(":") + 1);
  let known = [...KEYWORDS.map((each) => [each, ""]), ...Object.entries(vocabulary.prefixes).map(([p, iri]) => [`${p}:`, iri])];
  if (token.kind === "variable") {
    known = [...new Set(all.filter((each) => each !== token && each.kind === "variable").map((each) => each.text))].map((each) => [each, ""]);
  } else if (token.kind === "term") {
    known = Object.entries(vocabulary.terms).filter(([word]) => word.startsWith(typed.slice(0, typed.indexOf(":") + 1)));
  }
  const rank = (word) => [word.startsWith(token.text), word.toLowerCase().startsWith(typed), token.kind === "term" && word.toLowerCase().includes(name)].indexOf(true);
  return known.filter(([word]) => rank(word) >= 0).sort(([a], [b]) => rank(a) - rank(b) || a.length - b.length);
}

function offer(asked) {
  const all = highlight();
  const token = all.find((each) => each.end === input.selectionEnd);
  const open = token && (["term", "variable"].includes(token.kind) || (["bare", "keyword"].includes(token.kind) && (asked || token.text.length > 1)));
  offers = (open ? candidates(token, all) : []).slice(0, MOST_OFFERS).map(([word, meaning]) => ({ word, meaning, token }));
  // After a whole word, Enter should start a new line.
  const whole = ({ word }) => word === token.text || (token.kind === "keyword" && word === token.text.toUpperCase());
  if (!asked && offers.some(whole)) offers = [];
  list.replaceChildren(...offers.map(({ word, meaning }, index) => {
    const item = Object.assign(element("li", meaning), { id: `completion-${index}`, role: "option" });
    item.prepend(element("code", word));
    item.addEventListener("mousedown", (event) => {
      event.preventDefault();
      accept(index);
    });
    return item;
  }));
  if (!offers.length) return close();
  list.hidden = false;
  list.style.top = `${token.element.offsetTop + token.element.offsetHeight + 4}px`;
  list.style.left = `${Math.max(0, Math.min(token.element.offsetLeft - 10, editor.offsetWidth - list.offsetWidth))}px`;
  choose(0);
  isPicked = asked;
}

function close() {
  list.hidden = true;
  input.removeAttribute("aria-activedescendant");
}

function choose(index) {
  isPicked = true;
  chosen = (index + offers.length) % offers.length;
  [...list.children].forEach((item, each) => item.setAttribute("aria-selected", each === chosen));
  list.children[chosen].scrollIntoView({ block: "nearest" });
  input.setAttribute("aria-activedescendant", list.children[chosen].id);
}

function accept(index) {
  const { word, token } = offers[index];
  input.setSelectionRange(token.start, token.end);
  document.execCommand("insertText", false, word); // the one way to insert that Ctrl+Z can undo
}

input.addEventListener("input", () => {
  history.replaceState({ draft: input.value }, ""); // for Back and for a reload
  offer(false);
});
input.addEventListener("blur", close);
input.addEventListener("click", close);
input.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  const whileOffering = {
    ArrowDown: () => choose(chosen + 1),
    ArrowUp: () => choose(chosen - 1),
    // Any name is a valid variable, so Enter takes an offer for one only if the user has picked it.
    Enter: (isPicked || offers[0]?.token.kind === "term") && (() => accept(chosen)),
    Tab: () => accept(chosen),
    Escape: close,
  };
  const withControl = { Enter: () => input.form.requestSubmit(), " ": () => offer(true) };
  const action = (event.ctrlKey || event.metaKey ? withControl : list.hidden ? {} : whileOffering)[event.key];
  if (action) {
    event.preventDefault();
    action();
  } else if (["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) {
    close();
  }
});
window.addEventListener("pageshow", highlight);

if (history.state?.draft !== undefined) input.value = history.state.draft;
else if (faults.length && document.querySelector("[role=alert]")) {
  input.focus();
  input.setSelectionRange(faults[0][0], faults[0][0]);
}
editor.classList.add("live");
highlight();
const question = document.querySelector("aside [aria-current]");
if (question) question.closest("ul").scrollTop = question.offsetTop - 60;
vocabulary = await (await fetch("/vocabulary.json")).json();
if (document.activeElement === input) offer(false);
