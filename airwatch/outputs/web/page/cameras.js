// A tile for each camera. One that is out of sight asks for no frames.

import { shifted, since } from "./clock.js";
import { byId, fill, h } from "./dom.js";
import { Link } from "./link.js";
import { drawFrame } from "./overlay.js";
import { amount, cameraFlag } from "./words.js";

const KINDS = { thermal: "thermal", visible: "colour", smoke: "smoke", depth: "depth" };

class Tile {
  #link = null;
  #frame = null;
  #capturedAt = null;
  #problem = null;
  #inSight = false;
  #contacts = [];
  #watcher = new IntersectionObserver((changes) => (this.#inSight = changes.at(-1).isIntersecting));

  constructor({ name, kind }) {
    Object.assign(this, { name, kind, node: document.createElement("section") });
    this.node.className = "camera";
    this.node.dataset.camera = name;
    fill(this.node, h("h2"), h("div.view", h("canvas"), h("div.flag")));
    this.node.onclick = () => this.#toggleSize();
    this.#watcher.observe(this.node);
    byId("cameras").append(this.node);
  }

  update(sensor, contacts, token, at) {
    this.#contacts = contacts;
    const wanted = this.#inSight && !document.hidden && sensor.current;
    if (wanted)
      this.#link ??= new Link(`feed/${encodeURIComponent(this.name)}`, token, (...answer) => this.#take(...answer));
    else this.#disconnect();
    this.#link?.check(at);
    const flag = cameraFlag(sensor, since(this.#capturedAt, at), this.#problem);
    const about = sensor.current ? `${KINDS[this.kind]} · ${amount(sensor.rate_hz, "Hz")}` : KINDS[this.kind];
    fill(this.node.querySelector("h2"), h("span.name", this.name), h("small", about));
    const cover = this.node.querySelector(".flag");
    Object.assign(cover, { hidden: !flag, className: `flag ${flag?.[0] ?? ""}` });
    fill(cover, flag && [h("b", flag[1]), h("p", flag[2])]);
  }

  remove() {
    this.#disconnect();
    this.#watcher.disconnect();
    this.node.remove();
  }

  async #take(head, jpeg, answeredAt) {
    const link = this.#link;
    const bitmap = jpeg.length ? await createImageBitmap(new Blob([jpeg], { type: "image/jpeg" })) : null;
    if (link !== this.#link) return bitmap?.close();
    this.#problem = head.problem;
    if (bitmap) this.#show({ bitmap, marks: head.marks, coverage: head.coverage }, shifted(answeredAt, -head.age_s));
    else if (head.age_s == null) this.#show(null, null);
  }

  #show(frame, capturedAt) {
    this.#frame?.bitmap.close();
    [this.#frame, this.#capturedAt] = [frame, capturedAt];
    drawFrame(this.node.querySelector("canvas"), frame, this.kind, this.#contacts);
  }

  #disconnect() {
    if (!this.#link) return;
    this.#link.close();
    this.#link = null;
    this.#show(null, null);
  }

  #toggleSize() {
    const large = this.node.parentNode === byId("enlarged");
    shrinkCameras();
    if (!large) byId("enlarged").append(this.node);
  }
}

const tiles = new Map();

/** Uncover the traffic display. */
export function shrinkCameras() {
  if (byId("enlarged").firstChild) byId("cameras").append(...[...tiles.values()].map((tile) => tile.node));
}

export function showCameras(health, contacts, token, at) {
  const cameras = health?.sensors.filter((sensor) => Object.hasOwn(KINDS, sensor.kind)) ?? [];
  for (const [name, tile] of tiles) {
    if (cameras.some((sensor) => sensor.name === name && sensor.kind === tile.kind)) continue;
    tile.remove();
    tiles.delete(name);
  }
  for (const sensor of cameras) {
    if (!tiles.has(sensor.name)) tiles.set(sensor.name, new Tile(sensor));
    tiles.get(sensor.name).update({ ...sensor, current: health.current }, contacts, token, at);
  }
}
