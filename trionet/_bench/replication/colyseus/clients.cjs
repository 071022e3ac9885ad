// Colyseus's own clients, in a process whose CPU is not counted. It ends when the server does.
const { settings, load } = require("./world.cjs");
const { Client } = load("@colyseus/sdk");

const rooms = [];
const sumOf = (room) => [...room.state.bodies.values()].reduce((sum, body) => sum + Math.round(body.x) + 1, 0);

process.on("disconnect", () => process.exit(0));
process.on("message", async (sums) => {
  const agree = () => rooms.every((room, n) => sumOf(room) === sums[n]);
  for (let tries = 0; tries < 300 && !agree(); tries++) await new Promise((resolve) => setTimeout(resolve, 100));
  process.send(agree());
});

async function main() {
  const client = new Client(`ws://127.0.0.1:${process.argv[3]}`);
  while (rooms.length < settings.clients) rooms.push(await client.joinOrCreate("arena"));
}

main();
