// The panels of text, as descriptions for `fill`. None of them touches the document.

import { nameOf } from "./contacts.js";
import { isWorking } from "./coverage.js";
import { h, ofTrack } from "./dom.js";
import { level } from "./geometry.js";
import * as words from "./words.js";

const MAX_ALERTS = 12;
const MAX_ROWS = 20;
const TONES = {
  ok: "good", full: "good", locked: "good", confirmed: "good", degraded: "caution", coasting: "caution",
  none: "idle", searching: "idle", confirming: "idle",
};
const DOUBTS = { not_seen: "not seen where it says it is", elsewhere: "something else is seen near it" };

export const toneOf = (state) => TONES[state] ?? "bad";
const chip = (state, text = state) => h(`span.chip.${toneOf(state)}`, text.toUpperCase());
const fact = (name, value) => h("span", h("small", name), h("b", value));
const note = (text, tone) => text && h("tr", { ...h(`td.note.${tone}`, text), span: 5 });
const unknown = (title) => h("h2", h("span", title), chip("no data"));
const columns = (...names) => h("tr", names.map((name) => h(name.startsWith(">") ? "th.number" : "th", name.replace(">", ""))));

export function ownship(own, gap) {
  const velocity = own?.velocity_ned_mps;
  const facts = own && [
    fact("Heading", words.compass(own.yaw_rad)),
    fact("Ground speed", words.amount(velocity && level(velocity), "m/s")),
    fact("Altitude", words.amount(own.alt_msl_m, "m MSL")),
    fact("Position", own.lat_deg == null ? "unknown" : `${own.lat_deg.toFixed(5)} ${own.lon_deg.toFixed(5)}`),
  ];
  return [gap && h("span.caution", h("b", words.gapWords(gap))), facts ?? h("span.bad", h("b", "Own pose unknown"))];
}

export function conflicts({ alerts, advice, alerting, alerting_reasons, ownship: own, tracks }) {
  if (!alerts.length && !advice) {
    const [tone, headline] = {
      full: ["", tracks.length ? `No conflict among ${words.count(tracks.length, "track")}` : "No traffic detected"],
      degraded: [".caution", "Conflicts may be missed"],
    }[alerting] ?? [".bad", "Conflicts cannot be judged"];
    const reasons = alerting === "full" ? ["Hatched sky is not searched, and may not be empty."] : alerting_reasons;
    return h(`div.calm${tone}`, h("b", headline), reasons.map((reason) => h("p", reason)));
  }
  const [order, smallPrint] = advice ? words.adviceWords(advice) : [];
  const dire = advice?.action === "unavailable" || advice?.action === "no_clear_option";
  return [
    advice && h(dire ? "div.advice.bad" : "div.advice", h("b", order), h("p", smallPrint)),
    alerts.slice(0, MAX_ALERTS).map((alert, index) => alertRow(alert, own, alerts.length > 1 && `${index + 1}/${alerts.length} `)),
  ];
}

function alertRow(alert, own, place) {
  const where = `${words.whereToLook(alert, own)}, ${alert.range_m == null ? "no range" : words.distance(alert.range_m)}`;
  const rank = Math.min(alert.level, 3);
  const heading = h("h2", h("span", place, words.LEVELS[rank]), h("span.name", nameOf(alert)), h("span", where));
  return ofTrack(alert.track_id, h(`div.alert.level-${rank}`, heading, h("p", words.encounter(alert))));
}

export function noConflictData(last) {
  const alert = last?.alerts[0];
  const lastWord = alert && `Last known: ${words.LEVELS[Math.min(alert.level, 3)]} for ${nameOf(alert)}. It may still hold.`;
  return h("div.calm.bad", h("b", "No alerts can be shown"), lastWord && h("p", lastWord));
}

export function legend({ snapshot, searched, range }) {
  const listening = snapshot.ownship?.lat_deg != null && snapshot.coverage.some((c) => c.kind === "adsb" && isWorking(c));
  const reach = Math.max(0, ...searched.filter(({ cells }) => cells.length).map(({ coverage }) => coverage.range_m ?? 0));
  return [
    h("span.key.searched", reach ? `Searched, to ${words.distance(reach)}` : h("b.caution", "Nothing searched")),
    h("span.key.unsearched", listening ? "Not searched: ADS-B only" : h("b.caution", "Not searched, and no ADS-B")),
    h("small", `Lines ${range.aheadS} s ahead, dots ${range.behindS} s behind`),
  ];
}

/** What the display cannot put in its place. */
export function unplaced({ contacts, view, range }) {
  const offsets = contacts.map((c) => (c.offset ?? c.ray) && view.take(c.frame, c.offset ?? c.ray));
  const missing = offsets.filter((offset) => !offset).length;
  const beyond = offsets.filter((offset) => offset && level(offset) > range.metres).length;
  return [missing > 0 && h("span.chip.caution", `${missing} not placed`), beyond > 0 && h("span", `${beyond} beyond range`)];
}

export function traffic(scene) {
  if (!scene) return unknown("Traffic");
  const { contacts, selected } = scene;
  const shown = contacts.filter((contact, index) => index < MAX_ROWS || contact.id === selected);
  const total = shown.length < contacts.length ? `the first ${shown.length} of ${contacts.length}` : String(contacts.length);
  return [
    h("h2", h("span", "Traffic"), h("small", total)),
    shown.length > 0 && h("table", columns("Track", "From", ">Bearing", ">Range", ">Height"), shown.map((c) => trafficRows(c, selected))),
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
    velocity && `${words.amount(level(velocity), "m/s")} towards ${words.compass(Math.atan2(velocity[1], velocity[0]))}`,
    Number.isFinite(contact.age_s) && `measured ${words.amount(contact.age_s, "s", 1)} ago`,
  ];
  return [
    ofTrack(contact.id, row),
    note(contact.emergency && `emergency: ${words.plain(contact.emergency)}`, "bad"),
    note(DOUBTS[contact.visual], "caution"),
    note(chosen && details.filter(Boolean).join(" · "), "detail"),
  ];
}

export function health(report, snapshot) {
  if (!report?.current) return unknown("Health");
  const listed = (counters) =>
    Object.entries(counters).filter(([, value]) => value).map(([name, value]) => `${name} ${Number(value.toFixed(2))}`).join(", ");
  const details = report.sensors.map((sensor) => [
    h("b", sensor.name, " "),
    [sensor.kind, words.amount(sensor.rate_hz, "Hz"), sensor.backend].filter(Boolean).join(", "),
    h("small", " ", listed(sensor.counters)),
  ]);
  const ailing = report.sensors.filter((sensor) => sensor.reason);
  const aboutSensor = (reason) => report.sensors.some((sensor) => reason.startsWith(`${sensor.name} is ${sensor.state}`));
  const warnings = [...snapshot.alerting_reasons.filter((reason) => !aboutSensor(reason)), ...report.warnings];
  return [
    h("h2", h("span", "Health"), h("small", `up ${words.duration(report.uptime_s)}`)),
    h("div.chips", report.sensors.map(({ name, state }) => h(`span.chip.${toneOf(state)}`, `${name} ${state.toUpperCase()}`))),
    h("div", ailing.map(({ name, state, reason }) => h(`p.${toneOf(state)}`, `${name}: ${reason}`))),
    h("div", warnings.map((warning) => h("p.caution", warning))),
    h("details", h("summary", "Rates and counters"), details.map((line) => h("p", line)), h("small", listed(report.counters))),
  ];
}

export function formation(leader, gimbals) {
  const pointing = gimbals.map((gimbal) => {
    const aim = gimbal.pan_rad == null ? "angles unknown" : `pan ${words.degrees(gimbal.pan_rad)}, tilt ${words.degrees(gimbal.tilt_rad)}`;
    const state = gimbal.current ? `${gimbal.pointing}, ${aim}${gimbal.at_limit ? ", AT ITS LIMIT" : ""}` : "no data";
    return h(gimbal.current && !gimbal.at_limit && gimbal.pan_rad != null ? "p" : "p.caution", `Gimbal ${gimbal.sensor}: ${state}`);
  });
  if (!leader) return pointing;
  if (!leader.current) return [unknown("Leader"), pointing];
  const follows = leader.command === "follow";
  const command = h(`span.chip.${follows ? "good" : leader.following ? "bad" : "idle"}`, follows ? "FOLLOW" : "HOLD");
  return [
    h("h2", h("span", "Leader"), chip(leader.state), command),
    !follows && leader.reason && h(leader.following ? "p.bad" : "p", leader.reason),
    leader.range_m != null && h(
      "div.facts",
      fact(`Range by ${leader.range_source}`, `${words.distance(leader.range_m)} ± ${words.distance(leader.range_sigma_m)}`),
      fact("Off station", words.distance(leader.station_ned_m && Math.hypot(...leader.station_ned_m))),
      fact("Last seen", words.amount(leader.age_s, "s ago", 1)),
    ),
    pointing,
  ];
}

export function landing(report) {
  if (!report.current) return unknown("Landing site");
  const looking = { searching: "No smoke in view.", confirming: "Something like smoke is in view. Do not fly by it yet." };
  return [
    h("h2", h("span", "Landing site"), chip(report.state)),
    report.reason && h(report.state === "unavailable" ? "p.bad" : "p.caution", report.reason),
    looking[report.state] && h("p", looking[report.state]),
    report.sites.slice(0, 4).map(site),
  ];
}

function site(smoke) {
  const offset = smoke.position_ned_m;
  const wind = smoke.wind_from_rad == null ? (smoke.wind ?? "unknown") : `from ${words.compass(smoke.wind_from_rad)} ${smoke.wind ?? ""}`;
  return h(
    "div.facts",
    fact("Smoke", offset ? `${words.compass(Math.atan2(offset[1], offset[0]))}, ${words.distance(level(offset))}` : "–"),
    fact("Wind", wind),
    fact("Approach", words.compass(smoke.approach_heading_rad)),
    fact(`Within ${words.distance(2 * smoke.ellipse_m[0])} of`, `${smoke.lat_deg.toFixed(5)} ${smoke.lon_deg.toFixed(5)}`),
    fact("Last seen", `${words.duration(smoke.age_s)} ago`),
  );
}
