// Which sky was searched. Whatever cannot be placed counts as not searched.

import { DEGREE, add, angles, cross, direction, dot, rotation, turn, wrap } from "./geometry.js";

const OWN_LEVEL = 3 * DEGREE; // what will meet us comes from about our own height

export const isWorking = (sensor) => sensor.state === "ok" || sensor.state === "degraded";

/** A centred lens's corners are equally far from its axis, so they span the image's plane. */
function imagePlane(coverage) {
  const [origin, right, , down] = coverage.corners_rad.map((corner) => direction(...corner));
  return [origin, add(right, origin, -1), add(down, origin, -1)];
}

/** A function from shares of the sensor's width and height to a direction in the display's frame. */
function rays(coverage, view) {
  if (coverage.corners_rad) {
    const [origin, across, down] = imagePlane(coverage);
    return (x, y) => view.take(coverage.frame, add(add(origin, across, x), down, y));
  }
  if (!coverage.sector_rad) return () => null;
  const [left, right, low, high] = coverage.sector_rad;
  const mount = rotation(...(coverage.mount_rad ?? [0, 0, 0]));
  return (x, y) => view.take("body", turn(mount, direction(left + x * (right - left), high + y * (low - high))));
}

/** The searched cells, each as four corners of azimuth and elevation that do not straddle a wrap. */
export function searchedCells(coverage, view) {
  const ray = rays(coverage, view);
  const rows = coverage.searched;
  if (!isWorking(coverage) || !rows?.length || !ray(0, 0)) return [];
  const [width, height] = [rows[0].length, rows.length];
  const grid = Array.from({ length: height + 1 }, (_, y) =>
    Array.from({ length: width + 1 }, (_, x) => angles(ray(x / width, y / height))),
  );
  const [axis] = angles(ray(0.5, 0.5));
  const cells = [];
  rows.forEach((row, y) => {
    for (let x = 0; x < width; x++) {
      if (row[x] !== "1") continue;
      const corners = [grid[y][x], grid[y][x + 1], grid[y + 1][x + 1], grid[y + 1][x]];
      const first = axis + wrap(corners[0][0] - axis);
      cells.push(corners.map(([azimuth, elevation]) => [first + wrap(azimuth - first), elevation]));
    }
  });
  return cells;
}

/** The azimuths that the cells span, as [left, right] pairs. */
export function spans(cells) {
  const each = cells.map((cell) => cell.map(([azimuth]) => azimuth)).map((a) => [Math.min(...a), Math.max(...a)]);
  const merged = [];
  for (const [left, right] of each.sort((a, b) => a[0] - b[0])) {
    const last = merged.at(-1);
    if (last && left <= last[1] + 1e-6) last[1] = Math.max(last[1], right);
    else merged.push([left, right]);
  }
  return merged;
}

export const atOwnLevel = (cell) =>
  cell.some(([, elevation]) => elevation <= OWN_LEVEL) && cell.some(([, elevation]) => elevation >= -OWN_LEVEL);

/** A function from a direction, in the coverage's frame, to shares of the picture; null outside the picture. */
export function projector(coverage) {
  const [origin, across, down] = imagePlane(coverage);
  const inverse = [cross(across, down), cross(down, origin), cross(origin, across)];
  const sign = Math.sign(dot(origin, inverse[0]));
  return (ray) => {
    const [depth, x, y] = turn(inverse, ray);
    const place = [x / depth, y / depth];
    return depth * sign > 0 && place.every((share) => share >= 0 && share <= 1) ? place : null;
  };
}
