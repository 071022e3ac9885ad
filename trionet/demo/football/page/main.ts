// The page: a menu, and then one match. `frame` holds all of its networking.

import { connect } from "trionet";
import { game } from "./game.js";
import { simulate } from "./rules.js";
import { draw } from "./scene.js";

interface Seat { room?: string; create?: boolean; code?: string; resumeToken?: string }

const SAVED_SEAT = "football seat";
const held = new Set<string>();
const part = (id: string): HTMLElement => document.getElementById(id) as HTMLElement;
const typed = (id: string): string => (part(id) as HTMLInputElement).value.trim();
const pitch = part("pitch") as HTMLCanvasElement;

function write(id: string, text: string): void {
  if (part(id).textContent !== text) part(id).textContent = text;
}

function showMenu(problem: string): void {
  sessionStorage.removeItem(SAVED_SEAT);
  part("menu").hidden = false;
  part("leave").hidden = true;
  write("problem", problem);
  for (const id of ["banner", "match", "network"]) write(id, "");
  draw(pitch, [], null);
}

async function play(seat: Seat): Promise<void> {
  part("menu").hidden = true;
  write("banner", "Connecting…");
  const client = await connect(game, location.origin, { token: typed("name"), simulate, ...seat });
  const down = (...keys: string[]): number => Number(keys.some((key) => held.has(key)));
  let goal = "Goal!", result = "";
  part("leave").hidden = false;
  part("leave").onclick = () => { client.close(); showMenu(""); };
  // A reload takes the seat again. Each return makes a new token, so save it last of all.
  window.onpagehide = () => {
    if (!client.closeReason && client.resumeToken) sessionStorage.setItem(SAVED_SEAT, client.resumeToken);
  };

  function frame(): void {
    if (!part("menu").hidden) return;
    if (client.closeReason || !client.room.type) {
      showMenu(client.closeReason ? `Disconnected: ${client.closeReason}` : result);
      client.close();
      return;
    }
    requestAnimationFrame(frame);
    client.submit({
      throttle: down("ArrowUp", "KeyW") - down("ArrowDown", "KeyS"),
      turn: down("ArrowRight", "KeyD") - down("ArrowLeft", "KeyA"),
    });
    for (const event of client.events()) {
      if (event.$type === "Goal") goal = `${event.team ? "Orange" : "Blue"} scores!`;
    }
    const view = client.view(), ghosts = [...view.of("Ghost").values()];
    draw(pitch, ghosts.length ? ghosts : [...view.of("Car").values(), ...view.of("Ball").values()], client.selfId);

    let banner = ghosts.length ? `${goal} Replay` : "";
    for (const { goals: [blue, orange], seconds } of view.of("Score").values()) {
      write("blue", String(blue));
      write("orange", String(orange));
      write("clock", `${String(Math.floor(seconds / 60))}:${String(seconds % 60).padStart(2, "0")}`);
      if (seconds <= 0) banner = result = `Full time: Blue ${String(blue)}, Orange ${String(orange)}`;
    }
    write("banner", client.online ? banner : "Reconnecting…");
    write("match", client.room.code);
    const { rtt, loss } = client.stats;
    write("network", `${client.transport} · round trip ${(rtt * 1000).toFixed(0)} ms · loss ${(loss * 100).toFixed(0)}%`);
  }
  frame();
}

function start(seat: Seat): void {
  play(seat).catch((error: unknown) => {
    showMenu(`Could not join: ${error instanceof Error ? error.message : String(error)}`);
  });
}

part("menu").addEventListener("submit", (event) => {
  event.preventDefault();
  const button = event.submitter?.id, code = typed("code");
  if (button === "join" && !code) write("problem", "Type the code that your friend sees at the top left.");
  else start(code && button !== "create" ? { code } : { room: "football", create: button === "create" });
});
addEventListener("keydown", (event) => held.add(event.code));
addEventListener("keyup", (event) => held.delete(event.code));
addEventListener("blur", () => { held.clear(); });
for (const button of document.querySelectorAll<HTMLElement>("#pad button")) {
  const key = button.dataset.key ?? "";
  button.onpointerdown = () => held.add(key);
  button.onpointerup = button.onpointercancel = button.onpointerleave = () => held.delete(key);
}

const resumeToken = sessionStorage.getItem(SAVED_SEAT);
showMenu("");
if (resumeToken) start({ resumeToken });
