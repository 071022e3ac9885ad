// Draws the pitch, in metres. Nothing here touches the network.

import { END, NET, POST, RADIUS, SIDE } from "./rules.js";

export interface Shown {
  id: number;
  position: readonly [number, number];
  angle: number;
  team?: number | null;
  name?: string;
}

const SCALE = 40; // pixels to the metre
const FLOOR = "#11151f", INK = "#e8ecf5", FAINT = "#8994b0";
const colour = (team: number): string => (team ? "#ff9354" : "#4cc9f0");

export function draw(canvas: HTMLCanvasElement, bodies: Iterable<Shown>, selfId: unknown): void {
  const pen = canvas.getContext("2d");
  if (!pen) return;
  pen.reset();
  pen.setTransform(SCALE, 0, 0, SCALE, canvas.width / 2, canvas.height / 2);
  pen.lineWidth = 0.08;
  pen.fillStyle = "#17392b";
  pen.strokeStyle = "#4f8a6d";
  pen.fillRect(-END, -SIDE, 2 * END, 2 * SIDE);
  pen.strokeRect(-END, -SIDE, 2 * END, 2 * SIDE);
  pen.strokeRect(-END, -SIDE, END, 2 * SIDE);
  pen.stroke(circle(3));
  [-END - NET, END].forEach((x, team) => {
    pen.strokeStyle = colour(team);
    pen.strokeRect(x, -POST, NET, 2 * POST);
  });
  for (const body of bodies) {
    pen.save();
    pen.translate(...body.position);
    if (body.team === undefined || body.team === null) {
      pen.fillStyle = INK;
      pen.fill(circle(RADIUS.Ball));
    } else {
      drawCar(pen, body, body.team, body.id === selfId);
    }
    pen.restore();
  }
}

function drawCar(pen: CanvasRenderingContext2D, car: Shown, team: number, mine: boolean): void {
  pen.scale(1 / 24, 1 / 24);
  pen.font = `${mine ? "bold " : ""}17px system-ui, sans-serif`;
  pen.textAlign = "center";
  pen.fillStyle = mine ? INK : FAINT;
  pen.fillText(car.name ?? "", 0, -30);
  pen.rotate(car.angle);
  pen.fillStyle = colour(team);
  pen.fill(new Path2D("M-22-15H14L23-8V8L14 15H-22Z"));
  pen.fillStyle = FLOOR;
  pen.fill(new Path2D("M2-11L11-9V9L2 11Z"));
}

function circle(radius: number): Path2D {
  const path = new Path2D();
  path.arc(0, 0, radius, 0, 2 * Math.PI);
  return path;
}
