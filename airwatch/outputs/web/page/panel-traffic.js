// The table of tracks.

import { h, ofTrack } from "./dom.js";
import { level } from "./geometry.js";
import { unknown } from "./panel-parts.js";
import * as words from "./words.js";

const MAX_ROWS = 20;
const DOUBTS = { not_seen: "not seen where it says it is", elsewhere: "something else is seen near it" };

const note = (text, tone) => text && h("tr", { ...h(`td.note.${tone}`, text), span: 5 });
const columns = (...names) =>
  h(
    "tr",
    names.map((name) => h(name.startsWith(">") ? "th.number" : "th", name.replace(">", ""))),
  );

export function traffic(scene) {
  if (!scene) return unknown("Traffic");
  const { contacts, selected } = scene;
  const shown = contacts.filter((contact, index) => index < MAX_ROWS || contact.id === selected);
  const total =
    shown.length < contacts.length ? `the first ${shown.length} of ${contacts.length}` : String(contacts.length);
  return [
    h("h2", h("span", "Traffic"), h("small", total)),
    shown.length > 0 &&
      h(
        "table",
        columns("Track", "From", ">Bearing", ">Range", ">Height"),
        shown.map((c) => trafficRows(c, selected)),
      ),
  ];
}

function trafficRows(contact, selected) {
  const chosen = contact.id === selected;
  const cells = [words.bearing(contact), words.distance(contact.range_m), words.height(contact)];
  const row = h(
    `tr.level-${Math.min(contact.level, 3)}${chosen ? ".selected" : ""}`,
    h("td.name", contact.name),
    h("td", contact.sources.join("+").replace("adsb", "ADS-B")),
    cells.map((cell) => h("td.number", cell)),
  );
  const velocity = contact.velocity_ned_mps;
  const details = [
    contact.label,
    contact.address && words.plain(contact.address),
    contact.on_ground && "on the ground",
    velocity &&
      `${words.amount(level(velocity), "m/s")} towards ${words.compass(Math.atan2(velocity[1], velocity[0]))}`,
    Number.isFinite(contact.age_s) && `measured ${words.amount(contact.age_s, "s", 1)} ago`,
  ];
  return [
    ofTrack(contact.id, row),
    note(contact.emergency && `emergency: ${words.plain(contact.emergency)}`, "bad"),
    note(DOUBTS[contact.visual], "caution"),
    note(chosen && details.filter(Boolean).join(" · "), "detail"),
  ];
}
