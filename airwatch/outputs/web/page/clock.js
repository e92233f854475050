// Moments by two clocks. The steady one may stand still while a tablet sleeps, and the wall clock may be set back.

export const now = () => ({ steady: performance.now() / 1000, wall: Date.now() / 1000 });

export const shifted = (moment, seconds) => ({ steady: moment.steady + seconds, wall: moment.wall + seconds });

/** The longer of the two, so that nothing passes for younger than it is. With no `moment`, for ever. */
export const since = (moment, at) => (moment ? Math.max(at.steady - moment.steady, at.wall - moment.wall) : Infinity);
