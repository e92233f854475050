// What has come from the server, and whether it still holds. Time is an argument.

import { shifted, since } from "./clock.js";

export const STALE_S = 1;
const GAP_SHOWN_S = 15;

export class Feed {
  snapshot = null;
  #takenAt = null;
  #heardAt = null;
  #others = [];
  #problem = null;
  #closed = "starting";
  #gap = null;

  answer(head, answeredAt) {
    if (head.snapshot) {
      const takenAt = shifted(answeredAt, -head.age_s);
      this.#noteGap(head.snapshot, takenAt);
      this.snapshot = head.snapshot;
      this.#takenAt = takenAt;
    }
    this.#others = head.others.map((other) => ({ ...other, takenAt: shifted(answeredAt, -other.age_s) }));
    this.#heardAt = answeredAt;
    this.#problem = head.problem;
    this.#closed = null;
  }

  close(why) {
    this.#closed = why;
  }

  ageS(at) {
    return since(this.#takenAt, at);
  }

  /** Null while the picture holds. Otherwise why it does not: "starting", "token", "full", "lost" or "silent". */
  fault(at) {
    if (this.#closed) return this.#closed;
    if (this.ageS(at) <= STALE_S) return null;
    if (since(this.#heardAt, at) > 0.7 * STALE_S) return "lost";
    return this.snapshot || this.#problem ? "silent" : "starting";
  }

  get problem() {
    return this.#problem;
  }

  /** The newest message of a topic, or one for each gimbal, each with whether it is `current`. */
  all(topic, at) {
    const holds = !this.fault(at);
    return this.#others
      .filter((other) => other.topic === topic)
      .map(({ message, takenAt }) => ({ ...message, current: holds && since(takenAt, at) <= 1.5 * STALE_S }));
  }

  /** The last break in the picture, for a while after it. */
  gap(at) {
    return this.#gap && since(this.#gap.endedAt, at) < GAP_SHOWN_S ? this.#gap : null;
  }

  #noteGap(snapshot, takenAt) {
    const last = this.snapshot;
    if (!last) return;
    const seconds = since(this.#takenAt, takenAt);
    const restarted = last.run_id !== snapshot.run_id || snapshot.seq < last.seq;
    if (restarted || seconds > STALE_S) {
      this.#gap = { seconds, restarted, skipped: Math.max(snapshot.seq - last.seq - 1, 0), endedAt: takenAt };
    }
  }
}
