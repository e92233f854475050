// One socket to the server. It asks, deals with the answer, and only then asks again.

import { now, shifted, since } from "./clock.js";

const REFUSALS = { 4401: "token", 4429: "full" };
const RETRY_MS = 500;
const GIVE_UP_S = 3; // a dead radio link closes no socket

export class Link {
  #socket = null;
  #askedAt = null;
  #timer = null;

  /** `onAnswer(head, body, answeredAt)` may be async. `onClose` is told "token", "full" or "lost". */
  constructor(path, token, onAnswer, onClose = () => {}) {
    Object.assign(this, { path, token, onAnswer, onClose });
    this.#open();
  }

  close() {
    clearTimeout(this.#timer);
    if (this.#socket) {
      this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
      this.#socket.close();
    }
    this.#socket = null;
  }

  /** Call this often. */
  check(at) {
    if (this.#socket && since(this.#askedAt, at) > GIVE_UP_S) this.#lose("lost");
  }

  #open() {
    const socket = new WebSocket(new URL(this.path, location.href).href.replace(/^http/, "ws"));
    this.#socket = socket;
    this.#askedAt = now();
    socket.binaryType = "arraybuffer";
    socket.onopen = () => this.#ask(this.token);
    socket.onclose = (event) => this.#lose(REFUSALS[event.code] ?? "lost");
    socket.onmessage = async ({ data }) => {
      const bytes = new Uint8Array(data);
      const end = bytes.indexOf(10);
      const head = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
      // The earliest that it can have left the server. Time on the way, or in a sleeping tablet, counts as age.
      await this.onAnswer(head, bytes.subarray(end + 1), shifted(this.#askedAt, head.held_s));
      if (socket === this.#socket) this.#ask("");
    };
  }

  #ask(text) {
    this.#askedAt = now();
    this.#socket.send(text);
  }

  #lose(why) {
    this.close();
    if (why !== "token") this.#timer = setTimeout(() => this.#open(), RETRY_MS);
    this.onClose(why);
  }
}
