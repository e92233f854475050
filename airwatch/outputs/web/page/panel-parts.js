// What the panels share. Panels are descriptions for `fill`, and none touches the document.

import { h } from "./dom.js";

const TONES = {
  ok: "good",
  full: "good",
  locked: "good",
  confirmed: "good",
  degraded: "caution",
  coasting: "caution",
  none: "idle",
  searching: "idle",
  confirming: "idle",
};

export const toneOf = (state) => TONES[state] ?? "bad";
export const chip = (state, text = state) => h(`span.chip.${toneOf(state)}`, text.toUpperCase());
export const fact = (name, value) => h("span", h("small", name), h("b", value));
export const unknown = (title) => h("h2", h("span", title), chip("no data"));
