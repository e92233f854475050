// The text around the traffic display: own-ship, alerts and advice, and the legend.

import { nameOf } from "./contacts.js";
import { isWorking } from "./coverage.js";
import { h, ofTrack } from "./dom.js";
import { level } from "./geometry.js";
import { fact } from "./panel-parts.js";
import * as words from "./words.js";

const MAX_ALERTS = 12;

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
    return h(
      `div.calm${tone}`,
      h("b", headline),
      reasons.map((reason) => h("p", reason)),
    );
  }
  const [order, smallPrint] = advice ? words.adviceWords(advice) : [];
  const dire = advice?.action === "unavailable" || advice?.action === "no_clear_option";
  return [
    advice && h(dire ? "div.advice.bad" : "div.advice", h("b", order), h("p", smallPrint)),
    alerts
      .slice(0, MAX_ALERTS)
      .map((alert, index) => alertRow(alert, own, alerts.length > 1 && `${index + 1}/${alerts.length} `)),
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
  const lastWord =
    alert && `Last known: ${words.LEVELS[Math.min(alert.level, 3)]} for ${nameOf(alert)}. It may still hold.`;
  return h("div.calm.bad", h("b", "No alerts can be shown"), lastWord && h("p", lastWord));
}

export function legend({ snapshot, searched, range }) {
  const listening =
    snapshot.ownship?.lat_deg != null && snapshot.coverage.some((c) => c.kind === "adsb" && isWorking(c));
  const reach = Math.max(
    0,
    ...searched.filter(({ cells }) => cells.length).map(({ coverage }) => coverage.range_m ?? 0),
  );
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
  return [
    missing > 0 && h("span.chip.caution", `${missing} not placed`),
    beyond > 0 && h("span", `${beyond} beyond range`),
  ];
}
