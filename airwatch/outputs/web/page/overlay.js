// One camera frame, with what was seen in it and what was not searched.

import { projector } from "./coverage.js";
import { Pen, circle, polygon, rectangle } from "./pen.js";
import { distance } from "./words.js";

// Fixed, since they lie on the picture and not on the page.
const [SEEN, TRACK, LEADER] = ["#3dff8f", "#ffffff", "#ff8bee"];
const LEVELS = [TRACK, "#ffb81f", "#ffb81f", "#ff4d5a"];
const MAX_TRACKS = 8;

export function drawFrame(canvas, frame, kind, contacts) {
  const pen = new Pen(canvas);
  if (!frame) return;
  const { bitmap, marks, coverage } = frame;
  const scale = Math.min(pen.width / bitmap.width, pen.height / bitmap.height);
  const [width, height] = [bitmap.width * scale, bitmap.height * scale];
  const place = (x, y) => [(pen.width - width) / 2 + x * width, (pen.height - height) / 2 + y * height];
  pen.context.drawImage(bitmap, ...place(0, 0), width, height);
  if (!marks) pen.text("not examined", [pen.width / 2, 12], { colour: LEVELS[1], halo: "#000" });
  if (coverage?.corners_rad) hatchUnsearched(pen, coverage.searched ?? [], place);

  const boxes = (marks ?? []).map(({ box: [x, y, w, h], label, cued }) => {
    const [left, top] = place(x, y);
    const box = rectangle(left - 4, top - 4, w * width + 8, h * height + 8);
    pen.draw(box, { stroke: "#000", width: 3.5, alpha: 0.6 });
    pen.draw(box, { stroke: SEEN, width: 1.5, dash: cued ? [3, 3] : [] });
    const at = place(x + w / 2, y + h / 2);
    pen.reserve(at, (w * width) / 2 + 4, (h * height) / 2 + 4);
    return { label, at, gap: (w * width) / 2 + 9 };
  });
  const named = coverage?.corners_rad ? drawTracks(pen, coverage, kind, contacts, place, boxes) : new Set();
  for (const box of boxes.filter((each) => each.label !== "unknown" && !named.has(each))) {
    pen.label([box.label], box.at, { colour: SEEN, halo: "#000", gap: box.gap });
  }
}

function hatchUnsearched(pen, rows, place) {
  const cells = new Path2D();
  rows.forEach((row, y) => {
    for (const run of row.matchAll(/0+/g)) {
      const [left, right] = [run.index / row.length, (run.index + run[0].length) / row.length];
      const [top, bottom] = [y / rows.length, (y + 1) / rows.length];
      polygon([place(left, top), place(right, top), place(right, bottom), place(left, bottom)], cells);
    }
  });
  // Dark and light, so that it shows on a cold sky as on hot ground.
  pen.hatch(cells, "#000", 0.4);
  pen.hatch(cells, "#fff", 0.3, 2);
}

/** A ring for each track in view, dashed if this kind of camera does not see it. Returns the boxes that they name. */
function drawTracks(pen, coverage, kind, contacts, place, boxes) {
  const project = projector(coverage);
  const inView = contacts
    .map((contact) => [contact, contact.ray && contact.frame === coverage.frame && project(contact.ray)])
    .filter(([, shares]) => shares);
  const named = new Set();
  for (const [contact, shares] of inView.slice(0, MAX_TRACKS)) {
    const seen = contact.sources.includes(kind) && !contact.predicted;
    const [x, y] = place(...shares);
    const box =
      seen && boxes.find((each) => !named.has(each) && Math.hypot(each.at[0] - x, each.at[1] - y) < each.gap + 6);
    const [at, radius] = box ? [box.at, box.gap + 4] : [[x, y], 12];
    const colour = contact.leader && !contact.level ? LEADER : LEVELS[Math.min(contact.level, 3)];
    named.add(box);
    pen.reserve(at, radius);
    pen.draw(circle(at, radius), { stroke: "#000", width: 4, alpha: 0.5 });
    pen.draw(circle(at, radius), { stroke: colour, width: contact.level ? 3 : 1.5, dash: seen ? [] : [4, 4] });
    const facts = [contact.label !== "unknown" && contact.label, contact.range_m != null && distance(contact.range_m)];
    const lines = [contact.leader ? "LEADER" : contact.name, facts.filter(Boolean).join(" ")].filter(Boolean);
    pen.label(lines, at, { colour, halo: "#000", gap: radius + 5, always: contact.level > 0 });
  }
  return named;
}
