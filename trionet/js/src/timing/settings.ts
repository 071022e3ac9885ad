import { UsageError } from "../errors.js";

/** How a client keeps time, in seconds. */
export interface Timing {
  /** How far in the past `view()` looks. Null starts at 0.1, and grows with delay and jitter. */
  interpolationDelay: number | null;
  /** How far past the newest frame entities keep moving before they hold. */
  maxExtrapolation: number;
  /** Ticks stop while the server has not been heard for this long. */
  maxSilence: number;
}

/** With the defaults filled in. Throws `UsageError`. */
export function timingOf(given: Partial<Timing> = {}): Timing {
  const { interpolationDelay = null, maxExtrapolation = 0.25, maxSilence = 1 } = given;
  const timing = { interpolationDelay, maxExtrapolation, maxSilence };
  for (const [name, value] of Object.entries(given)) {
    if (!(name in timing))
      throw new UsageError(`timing has ${Object.keys(timing).join(", ")}, and no ${name}`);
    if (value != null && !(Number.isFinite(value) && value >= 0)) {
      throw new UsageError(`timing.${name} must be 0 or more seconds, not ${value}`);
    }
  }
  return timing;
}
