// The traffic display, from above: the sky, its scale, own-ship and the advice.

import { atOwnLevel, spans } from "./coverage.js";
import { DEGREE, TAU } from "./geometry.js";
import { Pen, circle, colours, polyline } from "./pen.js";
import { Plan } from "./plan.js";
import { drawLanding, drawLeader } from "./scope-goals.js";
import { drawTraffic } from "./scope-traffic.js";
import { arrowhead } from "./symbols.js";
import { distance } from "./words.js";

/** Returns where each contact was drawn. */
export function drawScope(canvas, scene) {
  const pen = new Pen(canvas);
  const plan = new Plan(pen, scene.view, scene.range.metres);
  drawCoverage(pen, plan, scene);
  drawScale(pen, plan, scene);
  if (scene.view.frame === "ned") {
    drawAdvice(pen, plan, scene.snapshot.advice);
    drawLanding(pen, plan, scene.landing);
    drawLeader(pen, plan, scene.leader);
  }
  const own = scene.view.nose == null ? circle(plan.centre, 7) : arrowhead(plan.centre, scene.view.nose - plan.up, 13);
  pen.draw(own, { fill: colours.coverage });
  pen.reserve(plan.centre, 12);
  const places = drawTraffic(pen, plan, scene);
  // Only its outline lies on top, so that it hides nothing that is close.
  pen.draw(own, { stroke: colours.panel, width: 4 });
  pen.draw(own, { stroke: colours.coverage, width: 2 });
  return places;
}

/** All is hatched but what a working sensor searched at own level. Sky searched only higher or lower is outlined. */
function drawCoverage(pen, plan, { searched, snapshot }) {
  const disc = circle(plan.centre, plan.radius);
  const blind = snapshot.alerting === "unavailable";
  pen.draw(disc, { fill: colours.unsearched });
  pen.hatch(disc, blind ? colours.warning : colours.hatch, blind ? 0.45 : 1);
  for (const { coverage, cells } of searched) {
    const reach = Math.min((coverage.range_m ?? 0) * plan.scale, plan.radius);
    const edge = coverage.state === "ok" ? colours.coverage : colours.caution;
    for (const span of spans(cells)) pen.draw(plan.sector(...span, reach), { stroke: edge, dash: [4, 4] });
    for (const span of spans(cells.filter(atOwnLevel))) {
      pen.draw(plan.sector(...span, reach), { fill: colours.searched, stroke: edge, width: 1.5 });
    }
  }
  const words = blind ? "ALERTING UNAVAILABLE" : snapshot.mode === "live" ? "" : snapshot.mode.toUpperCase();
  const style = { colour: blind ? colours.warning : colours.mode, size: Math.round(plan.radius / 10), weight: 700 };
  const at = plan.polar(plan.up + TAU / 2, 0.66 * plan.radius);
  pen.text(words, at, style);
  pen.reserve(at, 0.35 * style.size * words.length, words ? style.size / 2 : 0);
}

function drawScale(pen, plan, { view, range }) {
  const { centre, radius } = plan;
  pen.draw(circle(centre, radius / 2), { stroke: colours.grid, dash: [2, 5], width: 1.5 });
  const rose = circle(centre, radius);
  for (let degrees = 0; degrees < 360; degrees += 10) {
    const azimuth = degrees * DEGREE;
    polyline([plan.polar(azimuth, radius), plan.polar(azimuth, radius + (degrees % 30 ? 4 : 8))], rose);
    if (degrees % 30) continue;
    const cardinal = view.frame === "ned" && "NESW"[degrees / 90];
    const words = view.frame === "ned" ? cardinal || String(degrees).padStart(3, "0") : `${degrees / 30 || 12}h`;
    const style = cardinal ? { size: 16, weight: 700 } : { colour: colours.muted, size: 12, weight: 400 };
    pen.text(words, plan.polar(azimuth, radius + 21), { ...style, halo: null });
  }
  pen.draw(rose, { stroke: colours.grid, width: 1.5 });
  const at = plan.polar(plan.up - 0.375 * TAU, radius / 2);
  pen.text(distance(range.metres / 2), at, { colour: colours.muted });
  pen.reserve(at, 20, 8);
}

/** On the rim: thin green for headings that stay clear, thick amber for the rest, and the course to fly. */
function drawAdvice(pen, plan, advice) {
  if (!advice || advice.action === "unavailable") return;
  const rim = plan.radius - 4;
  const trapped = advice.action === "no_clear_option";
  pen.draw(circle(plan.centre, rim), { stroke: trapped ? colours.red : colours.amber, width: 8 });
  for (const [first, last] of advice.clear_headings_rad) {
    const band = plan.arc(first, last >= first ? last : last + TAU, rim);
    pen.draw(band, { stroke: colours.panel, width: 9 });
    pen.draw(band, { stroke: colours.good, width: 3 });
  }
  if (advice.heading_rad == null) return;
  const colour = trapped ? colours.warning : colours.good;
  const tip = plan.polar(advice.heading_rad, rim - 18);
  pen.draw(polyline([plan.centre, tip]), { stroke: colour, width: 3, dash: [10, 6] });
  pen.draw(arrowhead(tip, advice.heading_rad - plan.up, 13), { fill: colour, stroke: colours.panel, width: 1.5 });
  pen.reserve(tip, 12);
}
