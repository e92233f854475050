// The leader and the landing sites on the traffic display.

import { TAU, level } from "./geometry.js";
import { circle, colours, polyline } from "./pen.js";
import { arrowhead } from "./symbols.js";
import { distance } from "./words.js";

export function drawLeader(pen, plan, leader) {
  if (leader?.position_ned_m) {
    const dash = leader.state === "locked" ? [] : [4, 4];
    pen.draw(circle(plan.pinned(leader.position_ned_m), 14), { stroke: colours.leader, width: 2.5, dash });
  }
  if (leader?.station_ned_m) {
    const [x, y] = plan.pinned(leader.station_ned_m);
    const cross = polyline(
      [
        [x, y - 20],
        [x, y + 20],
      ],
      polyline([
        [x - 20, y],
        [x + 20, y],
      ]),
    );
    pen.draw(cross, { stroke: colours.leader, width: 2 });
    pen.label(["station"], [x, y], { colour: colours.leader, gap: 24 });
  }
}

export function drawLanding(pen, plan, landing) {
  for (const { azimuth_rad } of landing?.candidates ?? []) {
    const end = plan.polar(azimuth_rad, 0.6 * plan.radius);
    pen.draw(polyline([plan.polar(azimuth_rad, 18), end]), { stroke: colours.muted, width: 2, dash: [2, 5] });
    pen.label(["smoke?"], end, { colour: colours.muted, gap: 6 });
  }
  for (const site of landing?.sites.filter((each) => each.position_ned_m) ?? []) {
    const at = plan.pinned(site.position_ned_m);
    if (plan.holds(site.position_ned_m)) {
      const doubt = new Path2D();
      const [along, across] = site.ellipse_m.map((sigma) => 2 * sigma * plan.scale);
      doubt.ellipse(...at, across, along, site.ellipse_rad - plan.up, 0, TAU);
      pen.draw(doubt, { fill: colours.good, alpha: 0.2 });
    }
    if (site.approach_heading_rad != null) drawApproach(pen, at, site.approach_heading_rad - plan.up);
    pen.draw(circle(at, 10), { fill: colours.panel, stroke: colours.good, width: 3 });
    pen.text("S", at, { colour: colours.good, halo: null, weight: 700 });
    pen.reserve(at, 11);
    pen.label(["SMOKE", distance(level(site.position_ned_m))], at, { colour: colours.good, gap: 16, always: true });
  }
}

/** An arrow into the wind that ends at the site. */
function drawApproach(pen, [x, y], angle) {
  const before = (pixels) => [x - pixels * Math.sin(angle), y + pixels * Math.cos(angle)];
  pen.draw(polyline([before(60), before(22)]), { stroke: colours.good, width: 3 });
  pen.draw(arrowhead(before(22), angle, 9), { fill: colours.good });
  for (const pixels of [25, 40, 55]) pen.reserve(before(pixels), 6);
}
