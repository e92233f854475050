// Tones for an operator who is looking at the sky. A browser allows them only after a tap.

const TONES_HZ = { lost: [440, 330, 220], 1: [660], 2: [880, 880], 3: [1320, 990, 1320, 990, 1320] };

let context = null;

/** Returns whether it is now on. */
export function toggleSound() {
  context?.close();
  context = context ? null : new AudioContext();
  play(1);
  return Boolean(context);
}

/** "lost", or an alert's level. */
export function play(event) {
  if (!context) return;
  context.resume();
  TONES_HZ[event].forEach((frequency, index) => {
    const tone = new OscillatorNode(context, { frequency, type: "triangle" });
    tone.connect(context.destination);
    tone.start(context.currentTime + 0.18 * index);
    tone.stop(context.currentTime + 0.18 * index + 0.13);
  });
}
