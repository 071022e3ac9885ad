// The workload in Colyseus's terms: the state, and who sees what. Poses are 7 doubles an entity.
const settings = JSON.parse(process.argv[2]);
const { fields, zone, entities, size } = settings;
const load = (name) => require(require.resolve(name, { paths: [settings.folder] }));
const { schema, t, Encoder } = load("@colyseus/schema");

const step = 65535 / size;
const kinds = {
  float32: {
    shape: { x: "float32", y: "float32", z: "float32", a: "float32", b: "float32", c: "float32", d: "float32" },
    write(body, v, i) {
      body.x = v[i]; body.y = v[i + 1]; body.z = v[i + 2];
      body.a = v[i + 3]; body.b = v[i + 4]; body.c = v[i + 5]; body.d = v[i + 6];
    },
  },
  "16-bit": {
    shape: { x: "uint16", y: "uint16", z: "uint16", a: "int16", b: "int16", c: "int16", d: "int16" },
    write(body, v, i) {
      body.x = v[i] * step | 0; body.y = v[i + 1] * step | 0; body.z = v[i + 2] * step | 0;
      body.a = v[i + 3] * 32767 | 0; body.b = v[i + 4] * 32767 | 0;
      body.c = v[i + 5] * 32767 | 0; body.d = v[i + 6] * 32767 | 0;
    },
  },
  "16-bit, one angle": {
    shape: { x: "uint16", y: "uint16", z: "uint16", a: "uint16" },
    write(body, v, i) {
      body.x = v[i] * step | 0; body.y = v[i + 1] * step | 0; body.z = v[i + 2] * step | 0;
      body.a = Math.atan2(v[i + 4], v[i + 6]) * (65536 / Math.PI) & 65535;
    },
  },
};
const { shape, write } = kinds[fields];
const Body = schema(Object.fromEntries(Object.entries(shape).map(([k, type]) => [k, t[type]()])), "Body");
const State = schema({ bodies: t.map(Body).view() }, "State");
Encoder.BUFFER_SIZE = 16 << 20;

function populate(state) {
  return Array.from({ length: entities }, (_, key) => {
    const body = new Body();
    state.bodies.set(String(key), body);
    return body;
  });
}

// Writes one frame. Viewer n sees the nine zones around body n. Returns how many bodies all see.
function update(bodies, viewers, poses) {
  const width = Math.ceil(size / zone) + 3;
  const cellOf = (i) => (Math.floor(poses[i] / zone) + 1) * width + Math.floor(poses[i + 2] / zone) + 1;
  const grid = Array.from({ length: width * width }, () => []);
  bodies.forEach((body, key) => {
    write(body, poses, key * 7);
    grid[cellOf(key * 7)].push(body);
  });
  let updates = 0;
  viewers.forEach((viewer, key) => {
    const centre = cellOf(key * 7), near = new Set();
    for (const row of [centre - width, centre, centre + width])
      for (let cell = row - 1; cell <= row + 1; cell++) for (const body of grid[cell]) near.add(body);
    for (const body of viewer.seen) if (!near.has(body)) viewer.view.remove(body);
    for (const body of near) if (!viewer.seen.has(body)) viewer.view.add(body);
    viewer.seen = near;
    updates += near.size;
  });
  return updates;
}

function cpuSince(start) {
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1e6;
}

module.exports = { settings, load, State, populate, update, cpuSince };
