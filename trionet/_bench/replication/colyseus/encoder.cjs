// Colyseus's schema encoder alone. The frames come on standard input.
const { settings, load, State, populate, update, cpuSince } = require("./world.cjs");
const { Encoder, StateView } = load("@colyseus/schema");

const state = new State();
const encoder = new Encoder(state);
const bodies = populate(state);
const viewers = Array.from({ length: settings.clients }, () => ({ view: new StateView(), seen: new Set() }));
const values = new Float64Array(Uint8Array.from(require("fs").readFileSync(0)).buffer);
const length = 7 * settings.entities;

let size = 0, updates = 0, start;
for (let frame = 0; frame < values.length / length; frame++) {
  if (frame === settings.warmUp) [size, updates, start] = [0, 0, process.cpuUsage()];
  updates += update(bodies, viewers, values.subarray(frame * length, (frame + 1) * length));
  const place = { offset: 0 };
  encoder.encode(place);
  const shared = place.offset;
  for (const { view } of viewers) size += encoder.encodeView(view, shared, place).length;
  encoder.discardChanges();
}
console.log(JSON.stringify({ cpu: cpuSince(start), size, updates }));
