export { ClientPacer, type Tick } from "./pacing.js";
export { RenderClock } from "./render.js";
export { type Timing, timingOf } from "./settings.js";
