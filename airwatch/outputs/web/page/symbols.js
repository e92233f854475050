// Symbols after those of TCAS. Shape tells the level as well as colour does.

import { circle, colours, polygon, rectangle } from "./pen.js";

export function inkOf(contact) {
  if (contact.level) return contact.level >= 3 ? colours.warning : colours.caution;
  return contact.leader ? colours.leader : contact.on_ground ? colours.muted : colours.ink;
}

const turned = ([x, y], angle, points) =>
  points.map(([a, b]) => [
    x + a * Math.cos(angle) - b * Math.sin(angle),
    y + a * Math.sin(angle) + b * Math.cos(angle),
  ]);

export const diamond = ([x, y], r, path) =>
  polygon(
    [
      [x, y - r],
      [x + r, y],
      [x, y + r],
      [x - r, y],
    ],
    path,
  );

/** It points up the screen, turned clockwise by `angle`. */
export const arrowhead = (at, angle, r, path) =>
  polygon(
    turned(at, angle, [
      [0, -r],
      [0.72 * r, 0.85 * r],
      [0, 0.4 * r],
      [-0.72 * r, 0.85 * r],
    ]),
    path,
  );

export function drawContact(pen, contact, at, r = 8) {
  const [x, y] = at;
  const stroke = inkOf(contact);
  const dash = contact.predicted ? [3, 3] : [];
  if (contact.level >= 3)
    pen.draw(rectangle(x - r, y - r, 2 * r, 2 * r), { fill: colours.red, stroke: colours.ink, width: 2, dash });
  else if (contact.level === 2)
    pen.draw(circle(at, r + 1), { fill: colours.amber, stroke: colours.ink, width: 2, dash });
  else if (contact.level === 1) pen.draw(circle(at, r), { fill: colours.panel, stroke, width: 3.5, dash });
  else pen.draw(diamond(at, r), { fill: contact.predicted ? colours.panel : stroke, stroke, width: 1.5, dash });
}

export function drawSelection(pen, at) {
  pen.draw(circle(at, 17), { stroke: colours.coverage, width: 3 });
}
