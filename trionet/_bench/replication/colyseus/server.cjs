// A whole Colyseus server on loopback: one room, WebSockets, and a view for each client.
// The frames come on standard input, and are played in real time once every client has joined.
const { fork } = require("child_process");
const { once } = require("events");
const { settings, load, State, populate, update, cpuSince } = require("./world.cjs");
const { Room, Server } = load("@colyseus/core");
const { StateView } = load("@colyseus/schema");
const { WebSocketTransport } = load("@colyseus/ws-transport");

const values = new Float64Array(Uint8Array.from(require("fs").readFileSync(0)).buffer);
const length = 7 * settings.entities;
const sockets = [];
const written = () => sockets.reduce((sum, socket) => sum + socket.bytesWritten, 0);
let clients;

class Arena extends Room {
  onCreate() {
    this.state = new State();
    this.bodies = populate(this.state);
    this.viewers = [];
    this.patchRate = 1000 / settings.rate;
  }

  onJoin(client) {
    client.view = new StateView();
    this.viewers.push({ view: client.view, seen: new Set() });
    if (this.viewers.length === settings.clients) this.play();
  }

  async play() {
    this.patchRate = null; // a patch follows each frame, so that none is merged with the next
    const began = performance.now();
    let updates, start, before;
    for (let frame = 0; frame < values.length / length; frame++) {
      if (frame === settings.warmUp) [updates, start, before] = [0, process.cpuUsage(), written()];
      updates += update(this.bodies, this.viewers, values.subarray(frame * length, (frame + 1) * length));
      this.broadcastPatch();
      const due = began + ((frame + 1) * 1000) / settings.rate;
      await new Promise((resolve) => setTimeout(resolve, Math.max(due - performance.now(), 0)));
    }
    const figures = { cpu: cpuSince(start), size: written() - before, updates };
    await this.check();
    process.stdout.write(`\n${JSON.stringify(figures)}\n`, () => process.exit(0));
  }

  // The clients really decoded it all: they end with as many bodies, in the same places.
  async check() {
    const sums = this.viewers.map(({ seen }) => [...seen].reduce((sum, body) => sum + Math.round(Math.fround(body.x)) + 1, 0));
    clients.send(sums);
    const [agreed] = await once(clients, "message");
    if (!agreed) throw new Error("the clients' states are not the server's");
  }
}

async function main() {
  const transport = new WebSocketTransport();
  const server = new Server({ transport, greet: false, gracefullyShutdown: false });
  server.define("arena", Arena);
  await server.listen(0, "127.0.0.1");
  transport.server.on("upgrade", (_, socket) => sockets.push(socket));
  const stdio = ["ignore", "ignore", "inherit", "ipc"];
  clients = fork(require.resolve("./clients.cjs"), [process.argv[2], transport.server.address().port], { stdio });
  clients.on("exit", () => process.exit(1));
}

main();
