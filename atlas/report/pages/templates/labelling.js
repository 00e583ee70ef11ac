"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const [header, ...rows] = data.table; // the first rows are the clips of this round
const LABEL = header.indexOf("label");
const PLACE = ["path", "start", "end"].map((name) => header.indexOf(name));
const KEYS = "1234567890abcdefghijklmnopqrstuvwxyz";
const FORMULA = /^'*(?![+-]?\p{Nd}+(\.\p{Nd}+)?$)[=+\-@\t\r]/u; // as in atlas/spreadsheets.py
const SKIP = "";
const audio = new Audio();

// Each answer is an item of its own, so that two tabs cannot overwrite each other's.
let kept = true;
const prefix = `audio-atlas ${data.token} `;
function load(name) {
  try {
    return JSON.parse(localStorage.getItem(prefix + name));
  } catch {
    return null;
  }
}
function store(name, value) {
  try {
    if (value === undefined) localStorage.removeItem(prefix + name);
    else localStorage.setItem(prefix + name, JSON.stringify(value));
  } catch {
    kept = false;
  }
}
const nameOf = (row) => JSON.stringify(PLACE.map((column) => rows[row][column]));

// By row. An earlier round's answer counts only if it was never saved, and the table has none.
const answers = new Map();
function recall() {
  if (kept) answers.clear();
  rows.forEach((cells, row) => {
    const answer = !cells[LABEL] && load(nameOf(row));
    if (answer && (answer.round === data.round || (answer.label && !answer.saved))) {
      answers.set(row, answer);
    }
  });
}
function put(row, answer) {
  if (answer) answers.set(row, answer);
  else answers.delete(row);
  store(nameOf(row), answer ?? undefined);
}
recall();

const given = () => [...answers.values()].map((answer) => answer.label).filter(Boolean);
// A class keeps its key from round to round.
let classes = [];
if (data.classes) {
  const used = new Set([...data.classes, ...given()]);
  classes = [...new Set([...(load("classes") ?? []).filter((name) => used.has(name)), ...used])];
}
const history = load(`history ${data.round}`) ?? [];
const waiting = (from) => {
  const order = data.clips.map((_, n) => (from + n) % data.clips.length);
  return order.find((row) => !answers.has(row));
};
let at = waiting(0) ?? 0;

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function show() {
  store("classes", classes);
  store(`history ${data.round}`, history);
  const clip = data.clips[at];
  const label = answers.get(at)?.label;
  const states = data.clips.map((_, row) => answers.get(row)?.label);
  const [labelled, skipped] = [states.filter(Boolean).length, states.filter((s) => s === SKIP).length];
  const marks = states.map((state, row) => {
    const mark = Object.assign(element("i"), { onclick: () => go(row) });
    mark.className = `${state ? "labelled" : state === SKIP ? "skipped" : ""} ${row === at ? "here" : ""}`;
    return mark;
  });
  $("strip").replaceChildren(...marks);
  const left = states.length - labelled - skipped;
  const saving = unsaved() ? "Not saved yet." : answers.size ? `Saved as ${data.download}.` : "";
  $("status").textContent = `${labelled} labelled, ${skipped} skipped, ${left || "none"} left. ${saving}`;
  const earlier = [...answers.values()].filter((a) => a.round !== data.round).length;
  $("notice").textContent = !kept
    ? "This browser keeps nothing for this page, so save before you close or reload it."
    : `Labels that an earlier round never saved: ${earlier}. They are saved with these.`;
  $("notice").hidden = kept && !earlier;
  $("picture").style.backgroundImage = clip.picture ? `url("${clip.picture}")` : "";
  $("place").textContent = `Clip ${at + 1} of ${states.length}:`;
  $("name").textContent = clip.name;
  const said = label ? ` Labelled ${label}.` : label === SKIP ? " Skipped." : "";
  $("length").textContent = `${clip.sound ? clip.length : "cannot be played"}.${said}`;
  const buttons = classes.map((name, n) => {
    const button = Object.assign(element("button"), { onclick: () => answer(name) });
    button.append(KEYS[n] ? element("kbd", KEYS[n]) : "", element("bdi", name));
    button.setAttribute("aria-pressed", name === label);
    return button;
  });
  $("classes").replaceChildren(...buttons);
  $("known").replaceChildren(...classes.map((name) => element("option", name)));
}

const unsaved = () => load("undone") || [...answers.values()].some((answer) => !answer.saved);

function play() {
  audio.pause();
  if (!data.clips[at].sound) return;
  audio.src = data.clips[at].sound;
  audio.play().catch(() => {}); // the next clip may interrupt it
}

function follow() {
  $("picture").firstChild.style.left = `${(100 * audio.currentTime) / audio.duration || 0}%`;
  if (!audio.paused) requestAnimationFrame(follow);
}
audio.onplay = follow;

function go(row) {
  at = (row + data.clips.length) % data.clips.length;
  show();
  play();
}

function answer(label) {
  history.push([at, answers.get(at)?.label ?? null]);
  put(at, { label, round: data.round });
  const next = waiting(at);
  if (next === undefined) show();
  else go(next);
}

function undo() {
  if (!history.length) return;
  const [row, label] = history.pop();
  const undone = answers.get(row);
  if (undone?.saved) store("undone", true);
  put(row, label === null ? null : { label, round: data.round });
  // A class that was mistyped goes with its one label.
  const used = new Set([...(data.classes ?? []), ...given()]);
  if (classes.at(-1) === undone?.label && !used.has(undone?.label)) classes.pop();
  go(row);
}

function save() {
  recall(); // another tab may have added some
  const guard = (text) => text.split(";").map((part) => (FORMULA.test(part) ? `'${part}` : part));
  const quoted = (cell) => (/[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const filled = rows.map((cells, row) => {
    const label = answers.get(row)?.label;
    if (label === SKIP) return cells.with(...data.skipped);
    return label ? cells.with(LABEL, guard(label).join(";")) : cells;
  });
  const lines = [header, ...filled].map((cells) => `${cells.map(quoted).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  Object.assign(element("a"), { href, download: data.download }).click();
  for (const [row, answer] of [...answers]) put(row, { ...answer, round: data.round, saved: true });
  store("undone", undefined);
  show();
}

document.querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  const typed = $("typed").value.normalize("NFC").replace(/[\s\p{Cc}]+/gu, " ").trim();
  const label = classes.find((name) => name.toLowerCase() === typed.toLowerCase()) ?? typed;
  $("typed").value = "";
  if (data.classes) $("typed").blur();
  if (!label) return;
  if (data.classes && !classes.includes(label)) classes.push(label);
  answer(classes.includes(typed) ? typed : label);
};

const actions = { play, undo, save, skip: () => answer(SKIP), back: () => go(at - 1), next: () => go(at + 1) };
for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
$("picture").onclick = play;
// Else Space would press the button that was last clicked.
document.onclick = (event) => event.detail && event.target.closest("button")?.blur();

const BY_KEY = { " ": play, ".": actions.skip, Backspace: undo, ArrowLeft: actions.back, ArrowRight: actions.next };
document.onkeydown = (event) => {
  const { key, target } = event;
  let action;
  if (event.ctrlKey || event.metaKey) action = key.toLowerCase() === "s" && save;
  else if (target === $("typed")) action = key === "Escape" && (() => target.blur());
  else if (event.altKey || (target.matches("button") && [" ", "Enter"].includes(key))) return;
  else if (key === "Enter") action = () => $("typed").focus();
  else {
    const name = key.length === 1 && classes[KEYS.indexOf(key.toLowerCase())];
    action = name ? () => answer(name) : BY_KEY[key];
  }
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action(); // a key that is held must not label clip after clip
};
window.onbeforeunload = () => (!kept && unsaved()) || null;
show();
