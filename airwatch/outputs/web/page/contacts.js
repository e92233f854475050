// Tracks and alerts as one list, the most urgent first.

import { direction } from "./geometry.js";
import { plain } from "./words.js";

const QUIET_S = 3; // unmeasured for this long, a track is only predicted

export const nameOf = (thing) =>
  plain(thing.callsign?.trim() || thing.address || thing.icao || `#${thing.track_id ?? thing.id}`);

/** A track's fields, with its `name`, alert `level`, a unit `ray` and an `offset` from own-ship; those two may be null. */
export function contactsOf(snapshot, leaderId) {
  const alerts = new Map(snapshot.alerts.map((alert, rank) => [alert.track_id, { ...alert, rank }]));
  const tracked = new Set(snapshot.tracks.map((track) => track.id));
  // An alert can outlive its track, and must stay on the display.
  const orphans = snapshot.alerts
    .filter((alert) => !tracked.has(alert.track_id))
    .map((alert) => ({ ...alert, id: alert.track_id, sources: [], label: "unknown", age_s: Infinity }));
  const contacts = [...snapshot.tracks, ...orphans].map((track) => {
    const alert = alerts.get(track.id);
    const aim = track.azimuth_rad == null ? null : [track.azimuth_rad, track.elevation_rad ?? 0];
    const offset = track.position_ned_m ?? (aim && track.range_m != null ? direction(...aim, track.range_m) : null);
    return {
      ...track,
      name: nameOf(track),
      level: alert?.level ?? 0,
      rank: alert?.rank ?? alerts.size + (track.id === leaderId ? 0 : 1),
      leader: track.id === leaderId,
      predicted: Boolean(alert?.stale) || track.age_s > QUIET_S,
      frame: track.position_ned_m ? "ned" : track.frame,
      ray: aim && direction(...aim),
      offset,
    };
  });
  // What is seen with no range may be the nearest of all.
  const distance = (contact) => contact.range_m ?? (contact.ray ? 0 : 1e9);
  return contacts.sort((a, b) => a.rank - b.rank || distance(a) - distance(b) || a.id - b.id);
}
