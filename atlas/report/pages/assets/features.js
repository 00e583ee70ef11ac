// The feature browser. Users' text enters the page only as text nodes and attribute values.
"use strict";

const PAGE = 20;
const [filters, list, more, count, silent, player, data] = ["filters", "features", "more", "count", "silent", "player", "data"].map(
  (id) => document.getElementById(id),
);
const { classes, layers, clips } = JSON.parse(data.textContent);
const excerpts = window.EXCERPTS ?? new Map();
const LAST = Number.MAX_SAFE_INTEGER; // for a feature that fires on no labelled clip
const ORDERS = {
  entropy: (f) => f.entropy ?? LAST,
  spread: (f) => -(f.entropy ?? -LAST),
  class: (f) => f.classes[0] ?? LAST,
  common: (f) => -f.rate,
  rare: (f) => f.rate,
};
let matches = [];
let playing = null;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function setPlaying(button) {
  playing?.setAttribute("aria-pressed", "false");
  playing = button;
  playing?.setAttribute("aria-pressed", "true");
}

function toggle(button, sound) {
  player.pause();
  if (playing === button) return setPlaying(null);
  setPlaying(button);
  player.src = sound;
  player.play().catch(() => playing === button && setPlaying(null)); // another clip cut it short
}

function clipItem(place) {
  const [id, label, split] = clips[place];
  const item = element("li", {}, element("b", { dir: "auto" }, label), element("span", {}, `${id} (${split})`));
  if (!excerpts.has(id)) {
    silent.hidden = false;
    return item;
  }
  const [sound, picture] = excerpts.get(id);
  const button = element("button", { type: "button", className: "play" }, element("img", { src: picture, alt: "" }));
  button.setAttribute("aria-label", `Play ${id}`);
  button.setAttribute("aria-pressed", "false");
  button.addEventListener("click", () => toggle(button, sound));
  item.prepend(button);
  return item;
}

function histogram(feature) {
  const bars = feature.classes.map((n, place) => [classes[n], feature.shares[place]]);
  const rest = 1 - feature.shares.reduce((sum, share) => sum + share, 0);
  if (bars.length && rest >= 0.005) bars.push(["(other classes)", rest]);
  const rows = bars.map(([name, share]) => {
    const bar = element("i", {});
    bar.style.width = `${100 * share}%`;
    const percent = share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
    return element("li", {}, element("span", { dir: "auto" }, name), element("span", {}, bar), element("span", {}, percent));
  });
  return element("ul", { className: "histogram" }, ...rows);
}

function card(feature) {
  const entropy = feature.entropy === null ? "" : `, entropy ${feature.entropy.toFixed(2)} bits`;
  const labelled = feature.support < feature.clips ? ` (${feature.support} labelled)` : "";
  const facts = `${feature.clips} clip${feature.clips > 1 ? "s" : ""}${labelled}, rate ${feature.rate.toPrecision(3)}${entropy}`;
  const about = element("div", {}, element("h2", {}, `Feature ${feature.feature}`), element("p", { className: "note" }, facts), histogram(feature));
  return element("article", { tabIndex: -1 }, about, element("ul", { className: "clips" }, ...feature.top_clips.map(clipItem)));
}

function showMore() {
  const cards = matches.slice(list.children.length, list.children.length + PAGE).map(card);
  list.append(...cards);
  more.hidden = list.children.length >= matches.length;
  return cards[0];
}

function update() {
  const { layer, order, leading, entropy, least, most, clips: fewest } = filters.elements;
  const limit = (input, none) => (input.value === "" ? none : Number(input.value));
  const { features } = layers[layer.value];
  const key = ORDERS[order.value];
  matches = features
    .filter((f) => leading.value === "" || f.classes[0] === Number(leading.value))
    .filter((f) => (f.entropy ?? LAST) <= limit(entropy, LAST))
    .filter((f) => f.rate >= limit(least, 0) && f.rate <= limit(most, 1) && f.support >= limit(fewest, 0))
    .sort((a, b) => key(a) - key(b));
  count.textContent = `${matches.length} of ${features.length} features match.`;
  player.pause();
  setPlaying(null);
  list.replaceChildren();
  silent.hidden = true;
  showMore();
}

filters.addEventListener("input", update);
filters.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => showMore().focus());
player.addEventListener("ended", () => setPlaying(null));
addEventListener("pageshow", update); // by then a browser has put back the form's last values
