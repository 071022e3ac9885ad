// rules.py's `simulate` again, so that the page can predict. A test holds the two together.

import type { Ball, Car, Controls, World } from "./game.js";

export const END = 18, SIDE = 11, POST = 4, NET = 2;
export const RADIUS = { Ball: 0.7, Car: 0.95 };
const MASS = { Ball: 1, Car: 5 };

type Body = Ball | Car;
type Pair = readonly [number, number];

export function simulate(world: World, inputs: ReadonlyMap<number, Controls>, dt: number): void {
  const cars = [...world.of("Car").values()];
  for (const car of cars) {
    const controls = inputs.get(car.id);
    if (controls) car.held = [controls.throttle, controls.turn];
    car.angle += 3.6 * car.held[1] * dt;
    const [forwards, sideways] = turned(car.velocity, -car.angle);
    const thrust = 26 * car.held[0] - 1.7 * forwards;
    car.velocity = turned([forwards + thrust * dt, sideways - 9 * sideways * dt], car.angle);
  }
  const bodies = [...cars, ...world.of("Ball").values()].sort((a, b) => a.id - b.id);
  bodies.forEach((a, n) => {
    for (const b of bodies.slice(n + 1)) collide(a, b);
  });
  for (const body of bodies) roll(body, dt);
}

function collide(a: Body, b: Body): void {
  const gap = plus(b.position, a.position, -1), distance = Math.hypot(...gap);
  const overlap = RADIUS[a.$type] + RADIUS[b.$type] - distance;
  if (overlap <= 0) return;
  const normal: Pair = distance ? [gap[0] / distance, gap[1] / distance] : [0, 1];
  const [vx, vy] = plus(a.velocity, b.velocity, -1);
  const closing = Math.max(vx * normal[0] + vy * normal[1], 0);
  for (const [body, share] of [[a, -MASS[b.$type]], [b, MASS[a.$type]]] as const) {
    const push = share / (MASS[a.$type] + MASS[b.$type]);
    body.position = plus(body.position, normal, push * overlap);
    body.velocity = plus(body.velocity, normal, push * closing * 1.7);
  }
}

function roll(body: Body, dt: number): void {
  const speed = Math.hypot(...body.velocity), [x, y] = body.position;
  const kept = speed && Math.max(speed - (0.5 + 0.4 * speed) * dt, 0) / speed;
  let [vx, vy] = plus([0, 0], body.velocity, kept);
  const isBall = body.$type === "Ball", radius = RADIUS[body.$type];
  if (isBall && (Math.abs(y) > SIDE - 2 || (Math.abs(x) > END - 2 && Math.abs(y) > POST))) {
    [vx, vy] = [vx - 2 * x * dt, vy - 3 * y * dt];
  }
  const along = bounce(x + vx * dt, vx, END - radius + (isBall && Math.abs(y) < POST ? NET : 0));
  const across = bounce(y + vy * dt, vy, (Math.abs(x) > END ? POST : SIDE) - radius);
  body.position = [along[0], across[0]];
  body.velocity = [along[1], across[1]];
}

function bounce(at: number, speed: number, reach: number): Pair {
  const outwards = Math.abs(at) > reach && at * speed > 0;
  return [Math.min(Math.max(at, -reach), reach), outwards ? -0.7 * speed : speed];
}

function plus(a: Pair, b: Pair, times: number): [number, number] {
  return [a[0] + b[0] * times, a[1] + b[1] * times];
}

function turned([x, y]: Pair, angle: number): [number, number] {
  return [x * Math.cos(angle) - y * Math.sin(angle), x * Math.sin(angle) + y * Math.cos(angle)];
}
