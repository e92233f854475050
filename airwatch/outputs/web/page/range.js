// The radius of the traffic display.

import { isWorking } from "./coverage.js";
import { level } from "./geometry.js";

const STEPS_M = [10, 20, 40, 100, 200, 400, 1e3, 2e3, 4e3, 6e3, 10e3, 20e3, 40e3, 100e3, 200e3];
const USUAL_M = 10e3;
const SETTLE_S = 5;

/** Every alert fits, and so do the leader and the landing site. With neither of those, what the sensors see fits. */
export function neededM({ snapshot, contacts, leader, landing }) {
  const alerts = contacts.filter((contact) => contact.level && contact.offset).map((contact) => contact.offset);
  const goals = [leader?.position_ned_m, leader?.station_ned_m, landing?.sites[0]?.position_ned_m].filter(Boolean);
  const reach = snapshot.coverage.filter(isWorking).map((coverage) => coverage.range_m ?? 0);
  const nearest = Math.min(USUAL_M, ...contacts.filter((contact) => contact.offset).map((c) => 1.1 * level(c.offset)));
  const listens = snapshot.coverage.some((coverage) => coverage.kind === "adsb");
  const usual = goals.length ? 0 : Math.max(...reach, listens || !Math.max(0, ...reach) ? nearest : 0);
  return Math.max(usual, ...[...alerts, ...goals].map((offset) => 1.15 * level(offset)));
}

export class Range {
  metres = USUAL_M;
  automatic = true;
  #snugS = -Infinity; // when the present step was last the right one

  /** It widens at once, and narrows only when the need has lasted. */
  fit(wantedM, timeS) {
    if (!this.automatic) return;
    const step = STEPS_M.find((metres) => metres >= wantedM) ?? STEPS_M.at(-1);
    if (step >= this.metres || timeS - this.#snugS > SETTLE_S) [this.metres, this.#snugS] = [step, timeS];
  }

  zoom(steps) {
    this.automatic = false;
    this.metres = STEPS_M[STEPS_M.indexOf(this.metres) + steps] ?? this.metres;
  }

  release() {
    this.automatic = true;
    this.#snugS = -Infinity;
  }

  /** How far ahead velocity lines reach. */
  get aheadS() {
    return this.metres >= 2e3 ? 30 : this.metres >= 200 ? 10 : 2;
  }

  get behindS() {
    return this.metres >= 200 ? 30 : 6;
  }
}
