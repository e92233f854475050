// The sky all round, by bearing and elevation. It shows how little of it is searched, which a plan cannot.

import { DEGREE, TAU, angles, wrap } from "./geometry.js";
import { Pen, colours, polygon, polyline, rectangle } from "./pen.js";
import { diamond, drawContact, drawSelection } from "./symbols.js";

const TOP = 30 * DEGREE; // what is higher or lower is held to the edge
const MAX_DETAILED = 20;
const USEFUL_M = 300;

export function drawSky(canvas, { view, searched, range, contacts, selected }) {
  const pen = new Pen(canvas);
  const [width, height] = [pen.width, pen.height - 16];
  const place = (turn, elevation) => [(0.5 + turn / TAU) * width, (0.5 - elevation / TOP / 2) * height];
  const frame = rectangle(0, 0, width, height);
  pen.draw(frame, { fill: colours.unsearched });
  pen.hatch(frame, colours.hatch);

  // This view has no depth, so a LIDAR's few metres would pass for the whole sky.
  const reaching = searched.filter(({ coverage }) => coverage.range_m >= Math.min(USEFUL_M, range.metres / 4));
  const cells = new Path2D();
  for (const cell of reaching.flatMap((each) => each.cells)) {
    const start = wrap(cell[0][0] - view.up);
    for (const lap of Math.abs(start) > 2.5 ? [-TAU, 0, TAU] : [0]) {
      polygon(
        cell.map(([azimuth, elevation]) => place(start + lap + azimuth - cell[0][0], elevation)),
        cells,
      );
    }
  }
  pen.context.save();
  pen.context.clip(frame);
  pen.draw(cells, { stroke: colours.coverage, width: 3 });
  pen.draw(cells, { fill: colours.searched, stroke: colours.searched, width: 0.6 });
  pen.context.restore();

  pen.draw(
    polyline(
      [
        [0, height / 2],
        [width, height / 2],
      ],
      rectangle(0.5, 0.5, width - 1, height - 1),
    ),
    { stroke: colours.grid },
  );
  const quiet = { colour: colours.muted, size: 12, weight: 400 };
  const names = view.up === view.nose ? ["behind", "left", "ahead", "right", "behind"] : ["S", "W", "N", "E", "S"];
  names.forEach((name, index) => {
    const align = ["left", "center", "center", "center", "right"][index];
    pen.text(name, [(index * width) / 4, height + 10], { ...quiet, align });
  });
  pen.text("+30°", [4, 9], { ...quiet, align: "left" });
  pen.text("−30°", [4, height - 8], { ...quiet, align: "left" });

  const small = new Path2D();
  const shown = [];
  for (const contact of contacts) {
    const ray = contact.ray && view.take(contact.frame, contact.ray);
    if (!ray) continue;
    const [azimuth, elevation] = angles(ray);
    const at = place(wrap(azimuth - view.up), Math.min(Math.max(elevation, -0.82 * TOP), 0.82 * TOP));
    if (contact.level || contact.id === selected || shown.length < MAX_DETAILED) shown.push([contact, at]);
    else diamond(at, 2, small);
  }
  pen.draw(small, { fill: colours.muted });
  for (const [contact, at] of shown.toReversed()) {
    drawContact(pen, contact, at, contact.level ? 5 : 4);
    if (contact.id === selected) drawSelection(pen, at);
  }
}
