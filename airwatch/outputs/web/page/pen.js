// A canvas in CSS pixels, with the style sheet's colours.

const NAMES =
  "panel ink muted unsearched hatch searched coverage grid good caution warning leader mode amber red".split(" ");
const FONT = '-apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif';
const LINE_PX = 15;

export const colours = {};

export function readColours() {
  const style = getComputedStyle(document.documentElement);
  for (const name of NAMES) colours[name] = style.getPropertyValue(`--${name}`).trim();
}

export class Pen {
  #taken = [];

  /** Clears the canvas. */
  constructor(canvas) {
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    const scale = Math.min(devicePixelRatio, 2);
    const [width, height] = [Math.round(this.width * scale), Math.round(this.height * scale)];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.context = canvas.getContext("2d");
    this.context.reset();
    this.context.scale(scale, scale);
    this.context.lineJoin = "round";
  }

  draw(path, { fill, stroke, width = 1, dash = [], alpha = 1 }) {
    const context = this.context;
    context.globalAlpha = alpha;
    if (fill) {
      context.fillStyle = fill;
      context.fill(path);
    }
    if (stroke) {
      Object.assign(context, { strokeStyle: stroke, lineWidth: width });
      context.setLineDash(dash);
      context.stroke(path);
    }
    context.globalAlpha = 1;
  }

  /** Diagonal lines: the one look of sky that is not searched. */
  hatch(path, colour, alpha = 1, shift = 0) {
    const lines = new Path2D();
    for (let x = shift; x < this.width + this.height; x += 9)
      polyline(
        [
          [x, 0],
          [x - this.height, this.height],
        ],
        lines,
      );
    this.context.save();
    this.context.clip(path);
    this.draw(lines, { stroke: colour, width: 1.5, alpha });
    this.context.restore();
  }

  text(words, [x, y], { colour = colours.ink, halo = colours.panel, size = 13, weight = 600, align = "center" } = {}) {
    const context = this.context;
    Object.assign(context, { font: `${weight} ${size}px ${FONT}`, textAlign: align, textBaseline: "middle" });
    Object.assign(context, { fillStyle: colour, strokeStyle: halo, lineWidth: 3.5 });
    context.setLineDash([]);
    if (halo) context.strokeText(words, x, y);
    context.fillText(words, x, y);
  }

  /** Keep labels off this place. */
  reserve([x, y], halfWidth, halfHeight = halfWidth) {
    this.#taken.push([x - halfWidth, y - halfHeight, 2 * halfWidth, 2 * halfHeight]);
  }

  /** Lines beside a point, on the first side that is free. With no side free they are left out, unless `always`. */
  label(lines, [x, y], { gap = 14, always = false, ...style } = {}) {
    this.context.font = `600 13px ${FONT}`;
    const w = Math.max(...lines.map((line) => this.context.measureText(line).width));
    const h = lines.length * LINE_PX;
    const corners = [
      [x + gap, y - h / 2],
      [x - gap - w, y - h / 2],
      [x - w / 2, y - gap - h],
      [x - w / 2, y + gap],
      [x + gap, y + gap / 2],
      [x - gap - w, y + gap / 2],
      [x + gap, y - gap / 2 - h],
      [x - gap - w, y - gap / 2 - h],
    ];
    const inside = corners.filter(
      ([left, top]) => left >= 0 && top >= 0 && left + w <= this.width && top + h <= this.height,
    );
    const isFree = ([left, top]) =>
      this.#taken.every(([a, b, c, d]) => left >= a + c || a >= left + w || top >= b + d || b >= top + h);
    const corner = inside.find(isFree) ?? (always ? inside[0] : null);
    if (!corner) return;
    this.#taken.push([...corner, w, h]);
    lines.forEach((line, row) =>
      this.text(line, [corner[0], corner[1] + (row + 0.5) * LINE_PX], { ...style, align: "left" }),
    );
  }
}

export function polyline(points, path = new Path2D()) {
  points.forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
  return path;
}

export function polygon(points, path = new Path2D()) {
  // Closed by a line, since `closePath` is slow on a path of many parts.
  return polyline([...points, points[0], points[1]], path);
}

export function circle([x, y], radius, path = new Path2D()) {
  path.moveTo(x + radius, y);
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

export function rectangle(x, y, width, height, path = new Path2D()) {
  path.rect(x, y, width, height);
  return path;
}
