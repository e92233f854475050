// Contacts on the traffic display. One with no range is a wedge, never a point.

import { DEGREE, add, angles, level } from "./geometry.js";
import { circle, colours, polyline } from "./pen.js";
import { diamond, drawContact, drawSelection, inkOf } from "./symbols.js";
import { height } from "./words.js";

const MAX_DETAILED = 20; // with a label, a trail and a velocity line; the rest are small symbols
const LEAST_HALF_ANGLE = 1.2 * DEGREE;

export function drawTraffic(pen, plan, scene) {
  const { view, contacts, selected } = scene;
  const [small, beyond] = [new Path2D(), new Path2D()];
  const [shown, places] = [[], []];
  let wedges = 0;
  for (const contact of contacts) {
    const vector = contact.offset ?? contact.ray;
    const offset = vector && view.take(contact.frame, vector);
    if (!offset) continue;
    const always = contact.level > 0 || contact.leader || contact.id === selected;
    const at = contact.offset ? plan.pinned(offset) : drawWedge(pen, plan, contact, angles(offset)[0], wedges++);
    const outside = contact.offset && !plan.holds(offset);
    places.push({ id: contact.id, at });
    if (always || (!outside && shown.length < MAX_DETAILED)) shown.push({ contact, offset, at, always, outside });
    else if (contact.offset) diamond(at, 4.5, outside ? beyond : small);
  }
  pen.draw(small, { fill: colours.muted });
  pen.draw(beyond, { fill: colours.panel, stroke: colours.muted, width: 1.5 });

  pen.context.save();
  pen.context.clip(circle(plan.centre, plan.radius));
  if (view.frame === "ned") {
    drawMotion(pen, plan, scene, "own", [0, 0, 0], scene.snapshot.ownship?.velocity_ned_mps, colours.coverage);
    for (const { contact, offset } of shown.filter(({ contact }) => contact.offset)) {
      drawMotion(pen, plan, scene, contact.id, offset, contact.velocity_ned_mps, inkOf(contact));
      drawRangeDoubt(pen, plan, contact, offset);
    }
  }
  pen.context.restore();

  for (const { contact, at } of shown.toReversed()) {
    if (contact.offset) drawContact(pen, contact, at);
    if (contact.id === selected) drawSelection(pen, at);
    pen.reserve(at, 9);
  }
  for (const { contact, at, always, outside } of shown) {
    const detail = outside ? "beyond range" : contact.offset ? height(contact) : "no range";
    pen.label([contact.leader ? "LEADER" : contact.name, detail], at, {
      colour: inkOf(contact),
      gap: contact.leader ? 20 : 14,
      always,
    });
  }
  return places;
}

/** From the nearest that it could be to the rim, two standard deviations to each side. Returns a place for its label. */
function drawWedge(pen, plan, contact, azimuth, index) {
  const half = Math.min(Math.max(2 * (contact.bearing_sigma_rad ?? 0), LEAST_HALF_ANGLE), Math.PI);
  const inner = Math.min(Math.max((contact.range_at_least_m ?? 0) * plan.scale, 16), 0.8 * plan.radius);
  const wedge = plan.sector(azimuth - half, azimuth + half, plan.radius, inner);
  const fill = contact.level >= 3 ? colours.red : contact.level ? colours.amber : colours.ink;
  // A wide one is paler, so that it does not outweigh what is better known.
  const alpha = (contact.level >= 2 ? 0.9 : 0.4) * Math.max(Math.sqrt(LEAST_HALF_ANGLE / half), 0.3);
  pen.draw(wedge, { fill, alpha });
  pen.draw(wedge, { stroke: inkOf(contact), width: contact.level ? 2 : 1, dash: contact.predicted ? [5, 4] : [] });
  return plan.polar(azimuth, Math.max(plan.radius * (0.88 - 0.14 * (index % 4)), inner));
}

function drawMotion(pen, plan, { trails, range }, id, offset, velocity, colour) {
  const dots = new Path2D();
  const trail = trails.of(id, range.behindS).map((point) => plan.place(point));
  let last = null;
  for (const at of trail) {
    if (!last || Math.hypot(at[0] - last[0], at[1] - last[1]) >= 6) circle((last = at), 2, dots);
  }
  pen.draw(dots, { fill: colour, alpha: 0.6 });
  if (!velocity) return;
  pen.draw(polyline([plan.place(offset), plan.place(add(offset, velocity, range.aheadS))]), {
    stroke: colour,
    width: 2,
  });
}

/** A band along the bearing, if two standard deviations of range are longer than the symbol. */
function drawRangeDoubt(pen, plan, contact, offset) {
  const doubt = 2 * (contact.range_sigma_m ?? 0) * plan.scale;
  if (doubt < 12) return;
  const [azimuth, middle] = [angles(offset)[0], level(offset) * plan.scale];
  const ends = [Math.max(middle - doubt, 0), middle + doubt].map((pixels) => plan.polar(azimuth, pixels));
  pen.draw(polyline(ends), { stroke: inkOf(contact), width: 10, alpha: 0.25 });
}
