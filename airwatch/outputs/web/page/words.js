// Numbers and messages as the operator reads them.

import { DEGREE, TAU, wrap } from "./geometry.js";

export const LEVELS = ["", "PREVENTIVE", "CORRECTIVE", "WARNING"];
const NONE = "–";
const MAX_NAME = 16;

/** Outside text, short and with no character that hides or reorders its neighbours. */
export function plain(text) {
  const shown = [...text.replace(/[\p{C}\p{M}\p{Zl}\p{Zp}]/gu, "?")];
  return shown.length > MAX_NAME ? `${shown.slice(0, MAX_NAME).join("")}…` : shown.join("");
}

export function distance(metres) {
  if (metres == null) return NONE;
  if (metres >= 995) return `${Number((metres / 1000).toFixed(metres < 9950 ? 1 : 0))} km`;
  return `${metres < 20 ? Number(metres.toFixed(1)) : Math.round(metres)} m`;
}

export const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value)}`;
export const amount = (value, unit, digits = 0) => (value == null ? NONE : `${value.toFixed(digits)} ${unit}`);
export const degrees = (angle) => (angle == null ? NONE : `${signed(Math.round(angle / DEGREE))}°`);
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const duration = (s) =>
  s < 120 ? `${Math.floor(s)} s` : s < 7200 ? `${Math.floor(s / 60)} min` : `${Math.floor(s / 3600)} h`;

export function compass(angle) {
  return angle == null ? NONE : `${String((Math.round(wrap(angle) / DEGREE) + 360) % 360).padStart(3, "0")}°`;
}

export const bearing = ({ azimuth_rad, frame }) =>
  frame === "body" && azimuth_rad != null ? `${degrees(azimuth_rad)} rel` : compass(azimuth_rad);

/** By the clock from the nose, where the nose is known. */
export function whereToLook(thing, own) {
  const nose = thing.frame === "body" ? 0 : own?.yaw_rad;
  if (thing.azimuth_rad == null || nose == null) return bearing(thing);
  return `${(Math.round((wrap(thing.azimuth_rad - nose) / TAU) * 12) + 12) % 12 || 12} o’clock`;
}

/** Above own-ship, with an arrow if it climbs or descends. With no range, the angle. */
export function height(contact) {
  if (!contact.position_ned_m) return degrees(contact.elevation_rad);
  if (contact.altitude_datum === "mixed") return "height?";
  const climb = -(contact.velocity_ned_mps?.[2] ?? 0);
  return `${signed(Math.round(-contact.position_ned_m[2]))} m${climb > 2.5 ? " ↑" : climb < -2.5 ? " ↓" : ""}`;
}

export function encounter(alert) {
  const parts = alert.stale ? ["NOT SEEN NOW"] : [];
  const inTime = `in ${amount(alert.time_to_closest_s, "s")}`;
  if (alert.time_to_closest_s == null) parts.push("looks close");
  else if (alert.time_to_closest_s === 0) parts.push("not closing");
  else if (alert.horizontal_miss_m == null) parts.push(`${alert.stale ? "" : "growing, "}passes ${inTime}`);
  else parts.push(`passes ${distance(alert.horizontal_miss_m)} off ${inTime}`);
  if (!alert.altitudes_alike) parts.push("height unsure");
  else if (alert.vertical_miss_m != null) {
    parts.push(`${distance(Math.abs(alert.vertical_miss_m))} ${alert.vertical_miss_m < 0 ? "below" : "above"}`);
  }
  return parts.join(", ");
}

/** What to do, and the small print. */
export function adviceWords(advice) {
  if (advice.action === "unavailable") return ["NO ADVICE", "It needs own attitude and velocity."];
  const turn = Math.round((advice.turn_rad ?? 0) / DEGREE);
  const verb =
    Math.abs(turn) > 2 ? `Turn ${turn > 0 ? "right" : "left"} to` : advice.action === "maintain" ? "Maintain" : "Fly";
  const course = advice.heading_rad == null ? "Hover" : `${verb} ${compass(advice.heading_rad)}`;
  const rate = amount(Math.abs(advice.climb_mps), "m/s", 1);
  const order = `${course}, ${advice.climb_mps ? `${advice.climb_mps > 0 ? "climb" : "descend"} ${rate}` : "stay level"}`;
  const notes = [
    advice.heading_rad != null && `at ${amount(advice.speed_mps, "m/s")}`,
    advice.searched === false && "into sky that is NOT SEARCHED",
  ]
    .filter(Boolean)
    .join(", ");
  if (advice.action === "no_clear_option")
    return ["NO CLEAR OPTION", `Least dangerous: ${[order, notes].filter(Boolean).join(", ")}`];
  return [order, notes];
}

export function faultWords(fault, ageS, problem) {
  const cause = {
    starting: "Waiting for the first picture.",
    token: "This page needs its token, from the server’s token file.",
    full: "The server has as many viewers as it takes. Close another page.",
    lost: "The server does not answer. Check the network, and that it is running.",
    silent: problem ?? "The server answers, but the daemon sends no picture.",
  }[fault];
  return Number.isFinite(ageS) ? `${cause} The last picture is ${duration(ageS)} old.` : cause;
}

export const gapWords = (gap) =>
  gap.restarted ? "Daemon restarted" : `Gap of ${duration(gap.seconds)}, ${gap.skipped} skipped`;

export const MODES = {
  demo: "DEMO · simulated traffic, not the sky outside",
  replay: "REPLAY · recorded traffic, not the sky outside",
};

/** Why a camera's picture cannot be trusted, as [severity, headline, reason]; or null. */
export function cameraFlag(sensor, ageS, problem) {
  if (!sensor.current) return ["bad", "NO DATA", ""];
  if (sensor.state !== "ok" && sensor.state !== "degraded")
    return ["bad", sensor.state.toUpperCase(), sensor.reason ?? ""];
  if (!Number.isFinite(ageS)) return ["idle", "NO PICTURE", problem ?? ""];
  if (ageS > Math.max(1.5, 3 / (sensor.rate_hz || 30)))
    return ["bad", "FROZEN", `This picture is ${duration(ageS)} old.`];
  return sensor.state === "degraded" ? ["caution", "DEGRADED", ""] : null;
}
