// Where each track has been, over the ground. Without own position there are no trails.

const EARTH_M = 6_371_000;
const STEP_S = 0.5;
const MAX_POINTS = 60;
const MAX_TRAILS = 100; // the first of the contacts
const MAX_GAP_S = 2;

export class Trails {
  #last = null;
  #here = [0, 0]; // north and east of where the trails began
  #trails = new Map();

  add(snapshot, contacts) {
    const own = snapshot.ownship;
    const last = this.#last;
    const t = snapshot.t_ns / 1e9;
    this.#last = own?.lat_deg == null ? null : { run: snapshot.run_id, t, lat: own.lat_deg, lon: own.lon_deg };
    if (!this.#last || last?.run !== snapshot.run_id || t < last.t || t - last.t > MAX_GAP_S) {
      this.#trails = new Map();
      return;
    }
    const radians = (degrees) => (degrees * Math.PI) / 180;
    const east = ((own.lon_deg - last.lon + 540) % 360) - 180;
    this.#here[0] += EARTH_M * radians(own.lat_deg - last.lat);
    this.#here[1] += EARTH_M * radians(east) * Math.cos(radians(own.lat_deg));
    const placed = contacts.filter((contact) => contact.position_ned_m).slice(0, MAX_TRAILS);
    const places = [["own", [0, 0]], ...placed.map((contact) => [contact.id, contact.position_ned_m])];
    this.#trails = new Map(places.map(([id, offset]) => [id, this.#extended(this.#trails.get(id) ?? [], t, offset)]));
  }

  /** The last so many seconds, oldest first, as north and east of own-ship now. */
  of(id, seconds) {
    return (this.#trails.get(id) ?? [])
      .filter(([t]) => this.#last.t - t <= seconds)
      .map(([, north, east]) => [north - this.#here[0], east - this.#here[1]]);
  }

  #extended(trail, t, [north, east]) {
    if (!trail.length || t - trail.at(-1)[0] >= STEP_S) trail.push([t, this.#here[0] + north, this.#here[1] + east]);
    if (trail.length > MAX_POINTS) trail.shift();
    return trail;
  }
}
