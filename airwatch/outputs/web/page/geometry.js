// Directions and frames. Vectors are north-east-down or forward-right-down, and angles are in radians.

export const TAU = 2 * Math.PI;
export const DEGREE = Math.PI / 180;

export const wrap = (angle) => angle - TAU * Math.round(angle / TAU);
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
export const add = (a, b, times = 1) => [a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]];
export const turn = (rotation, vector) => rotation.map((row) => dot(row, vector));
export const level = ([x, y]) => Math.hypot(x, y);

export function direction(azimuth, elevation, length = 1) {
  const flat = length * Math.cos(elevation);
  return [flat * Math.cos(azimuth), flat * Math.sin(azimuth), -length * Math.sin(elevation)];
}

/** Azimuth and elevation. */
export const angles = ([x, y, z]) => [Math.atan2(y, x), Math.atan2(-z, Math.hypot(x, y))];

export function rotation(roll, pitch, yaw) {
  const [sr, sp, sy] = [roll, pitch, yaw].map(Math.sin);
  const [cr, cp, cy] = [roll, pitch, yaw].map(Math.cos);
  return [
    [cp * cy, sr * sp * cy - cr * sy, cr * sp * cy + sr * sy],
    [cp * sy, sr * sp * sy + cr * cy, cr * sp * sy - sr * cy],
    [-sp, sr * cp, cr * cp],
  ];
}

/**
 * How the display lies: its `frame`, the azimuth that is `up`, and that of the `nose` if it is known.
 * Without attitude, north and the nose cannot share a display, so `take` gives null for the other frame's vectors.
 */
export function outlook(own, northUp) {
  const pose = [own?.roll_rad, own?.pitch_rad, own?.yaw_rad];
  const nedFromBody = pose.every((angle) => angle != null) ? rotation(...pose) : null;
  const frame = nedFromBody || northUp ? "ned" : "body";
  const nose = frame === "body" ? 0 : (own?.yaw_rad ?? null);
  const take = (from, vector) => {
    if (from === frame) return vector;
    return from === "body" && nedFromBody ? turn(nedFromBody, vector) : null;
  };
  return { frame, nose, up: northUp ? 0 : nose, take };
}
