// The panels of the leader, the gimbals and the landing sites.

import { h } from "./dom.js";
import { level } from "./geometry.js";
import { chip, fact, unknown } from "./panel-parts.js";
import * as words from "./words.js";

export function formation(leader, gimbals) {
  const pointing = gimbals.map((gimbal) => {
    const aim =
      gimbal.pan_rad == null
        ? "angles unknown"
        : `pan ${words.degrees(gimbal.pan_rad)}, tilt ${words.degrees(gimbal.tilt_rad)}`;
    const state = gimbal.current ? `${gimbal.pointing}, ${aim}${gimbal.at_limit ? ", AT ITS LIMIT" : ""}` : "no data";
    return h(
      gimbal.current && !gimbal.at_limit && gimbal.pan_rad != null ? "p" : "p.caution",
      `Gimbal ${gimbal.sensor}: ${state}`,
    );
  });
  if (!leader) return pointing;
  if (!leader.current) return [unknown("Leader"), pointing];
  const follows = leader.command === "follow";
  const command = h(`span.chip.${follows ? "good" : leader.following ? "bad" : "idle"}`, follows ? "FOLLOW" : "HOLD");
  return [
    h("h2", h("span", "Leader"), chip(leader.state), command),
    !follows && leader.reason && h(leader.following ? "p.bad" : "p", leader.reason),
    leader.range_m != null &&
      h(
        "div.facts",
        fact(
          `Range by ${leader.range_source}`,
          `${words.distance(leader.range_m)} ± ${words.distance(leader.range_sigma_m)}`,
        ),
        fact("Off station", words.distance(leader.station_ned_m && Math.hypot(...leader.station_ned_m))),
        fact("Last seen", words.amount(leader.age_s, "s ago", 1)),
      ),
    pointing,
  ];
}

export function landing(report) {
  if (!report.current) return unknown("Landing site");
  const looking = {
    searching: "No smoke in view.",
    confirming: "Something like smoke is in view. Do not fly by it yet.",
  };
  return [
    h("h2", h("span", "Landing site"), chip(report.state)),
    report.reason && h(report.state === "unavailable" ? "p.bad" : "p.caution", report.reason),
    looking[report.state] && h("p", looking[report.state]),
    report.sites.slice(0, 4).map(site),
  ];
}

function site(smoke) {
  const offset = smoke.position_ned_m;
  const wind =
    smoke.wind_from_rad == null
      ? (smoke.wind ?? "unknown")
      : `from ${words.compass(smoke.wind_from_rad)} ${smoke.wind ?? ""}`;
  return h(
    "div.facts",
    fact(
      "Smoke",
      offset ? `${words.compass(Math.atan2(offset[1], offset[0]))}, ${words.distance(level(offset))}` : "–",
    ),
    fact("Wind", wind),
    fact("Approach", words.compass(smoke.approach_heading_rad)),
    fact(
      `Within ${words.distance(2 * smoke.ellipse_m[0])} of`,
      `${smoke.lat_deg.toFixed(5)} ${smoke.lon_deg.toFixed(5)}`,
    ),
    fact("Last seen", `${words.duration(smoke.age_s)} ago`),
  );
}
