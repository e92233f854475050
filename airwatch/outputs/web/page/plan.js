// The traffic display's polar coordinates, on a pen.

import { TAU } from "./geometry.js";

const MARGIN_PX = 30;

export class Plan {
  constructor(pen, view, rangeM) {
    this.centre = [pen.width / 2, pen.height / 2];
    this.radius = Math.max(Math.min(...this.centre) - MARGIN_PX, 10);
    this.scale = this.radius / rangeM;
    this.up = view.up;
  }

  polar(azimuth, pixels) {
    return [
      this.centre[0] + pixels * Math.sin(azimuth - this.up),
      this.centre[1] - pixels * Math.cos(azimuth - this.up),
    ];
  }

  place([x, y]) {
    return this.polar(Math.atan2(y, x), Math.hypot(x, y) * this.scale);
  }

  /** The same, but held to the rim. */
  pinned([x, y]) {
    return this.polar(Math.atan2(y, x), Math.min(Math.hypot(x, y) * this.scale, this.radius));
  }

  holds([x, y]) {
    return Math.hypot(x, y) * this.scale <= this.radius;
  }

  /** Clockwise from `left` to `right`. */
  arc(left, right, pixels, path = new Path2D()) {
    path.arc(...this.centre, pixels, left - this.up - TAU / 4, right - this.up - TAU / 4);
    return path;
  }

  sector(left, right, outer, inner = 0) {
    const path = this.arc(left, right, outer);
    if (right - left >= TAU - 1e-3) return path;
    path.arc(...this.centre, inner, right - this.up - TAU / 4, left - this.up - TAU / 4, true);
    path.closePath();
    return path;
  }
}
