// Written by `trionet export`. Change the Python game and export it again.

import * as trionet from "trionet";

export interface Ball {
  readonly $type: "Ball";
  readonly id: number;
  parent: number | null;
  position: readonly [number, number];
  angle: number;
  bounds: readonly [number, number] | null;
  velocity: readonly [number, number];
}

export interface Car {
  readonly $type: "Car";
  readonly id: number;
  parent: number | null;
  position: readonly [number, number];
  angle: number;
  bounds: readonly [number, number] | null;
  velocity: readonly [number, number];
  team: number;
  name: string;
  held: readonly [number, number];
}

export interface Ghost {
  readonly $type: "Ghost";
  readonly id: number;
  parent: number | null;
  position: readonly [number, number];
  angle: number;
  bounds: readonly [number, number] | null;
  team: number | null;
  name: string;
}

export interface Score {
  readonly $type: "Score";
  readonly id: number;
  parent: number | null;
  position: readonly [number, number];
  angle: number;
  bounds: readonly [number, number] | null;
  goals: readonly [number, number];
  seconds: number;
}

export type Body = Ball | Car;

export interface Goal {
  readonly $type: "Goal";
  readonly team: number;
}

export interface Play {
  readonly $type: "Play";
  readonly code: string;
}

export interface Seat {
  readonly $type: "Seat";
  readonly code: string;
}

export interface Controls {
  readonly throttle: number;
  readonly turn: number;
}

export interface Types {
  entity: Ball | Car | Ghost | Score;
  entities: { Ball: Ball; Body: Ball | Car; Car: Car; Ghost: Ghost; Score: Score };
  message: Goal | Play | Seat;
  replies: { Play: Seat };
  input: Controls;
}

export type World = trionet.World<Types>;
export type Client = trionet.Client<Types>;

export const game = new trionet.Game<Types>({
  format: 1,
  tickRate: 60,
  sendRate: 20,
  parts: [["entities", "d94700b8d74b"], ["messages", "b0a0fedd4860"], ["input", "05d7d48a5dfb"], ["tick_rate", "60"], ["send_rate", "20"], ["precision", "0.001"], ["zones", "e3b0c44298fc"], ["step", "False"], ["simulate", "True"]],
  outline: "84014c1e0cedef97684f67c8e85fc7484b3a43f592f577fc8384836442616c6c8566706172656e7468706f736974696f6e65616e676c6566626f756e64736876656c6f63697479861a8614f6f11af29179321ad736f60e1a3f02dfc71a013067c41a31802c7b83634361728866706172656e7468706f736974696f6e65616e676c6566626f756e64736876656c6f63697479647465616d646e616d656468656c64891aed2e7aa11af29179321ad736f60e1a3f02dfc71a013067c41a31802c7b1a5d0b36dc1a6be71bdd1a64422c96836547686f73748666706172656e7468706f736974696f6e65616e676c6566626f756e6473647465616d646e616d65871a896240e41af29179321ad736f60e1a3f02dfc71a013067c41af19309201a6be71bdd836553636f72658666706172656e7468706f736974696f6e65616e676c6566626f756e647365676f616c73677365636f6e6473871a34cb78911af29179321ad736f60e1a3f02dfc71a013067c41adab243a71ae062a99e838364476f616c81647465616d821a9f1589b71a7d9ee0df8364506c61798164636f6465821a5230edee1a07b4dad78364536561748164636f6465821af29fe7de1a87d224998183636f6e6582687468726f74746c65647475726e831a23ac61491ab6994e151a929a2c82",
  reorderable: [[1, 0], [1, 0], [1, 0], [1, 0], [1, 0], [1, 0], [1, 0], [1, 0], [1, 0]],
  entities: [
    { name: "Ball", is: ["Ball", "Body"], predicted: true, numerics: [{ name: "position", kind: "float", length: 2, scale: 1000.0, ownerOnly: false }, { name: "angle", kind: "angle", length: 0, scale: 1000.0, ownerOnly: false }, { name: "velocity", kind: "float", length: 2, scale: 1000.0, ownerOnly: false }], boxed: [{ name: "parent", type: { kind: "union", reorder: 0, parts: [{ kind: "int" }, { kind: "none" }] }, ownerOnly: false, placeholder: null }, { name: "bounds", type: { kind: "union", reorder: 1, parts: [{ kind: "tuple", parts: [{ kind: "float", low: 0 }, { kind: "float", low: 0 }] }, { kind: "none" }] }, ownerOnly: false, placeholder: null }], defaults: { parent: null, position: [0.0, 0.0], angle: 0.0, bounds: null, velocity: [0.0, 0.0] } },
    { name: "Car", is: ["Car", "Body"], predicted: true, numerics: [{ name: "position", kind: "float", length: 2, scale: 1000.0, ownerOnly: false }, { name: "angle", kind: "angle", length: 0, scale: 1000.0, ownerOnly: false }, { name: "velocity", kind: "float", length: 2, scale: 1000.0, ownerOnly: false }, { name: "team", kind: "int", length: 0, scale: 1.0, ownerOnly: false }, { name: "held", kind: "float", length: 2, scale: 1000.0, ownerOnly: false }], boxed: [{ name: "parent", type: { kind: "union", reorder: 2, parts: [{ kind: "int" }, { kind: "none" }] }, ownerOnly: false, placeholder: null }, { name: "bounds", type: { kind: "union", reorder: 3, parts: [{ kind: "tuple", parts: [{ kind: "float", low: 0 }, { kind: "float", low: 0 }] }, { kind: "none" }] }, ownerOnly: false, placeholder: null }, { name: "name", type: { kind: "str" }, ownerOnly: false, placeholder: "bot" }], defaults: { parent: null, position: [0.0, 0.0], angle: 0.0, bounds: null, velocity: [0.0, 0.0], team: 0, name: "bot", held: [0.0, 0.0] } },
    { name: "Ghost", is: ["Ghost"], predicted: false, numerics: [{ name: "position", kind: "float", length: 2, scale: 1000.0, ownerOnly: false }, { name: "angle", kind: "angle", length: 0, scale: 1000.0, ownerOnly: false }], boxed: [{ name: "parent", type: { kind: "union", reorder: 4, parts: [{ kind: "int" }, { kind: "none" }] }, ownerOnly: false, placeholder: null }, { name: "bounds", type: { kind: "union", reorder: 5, parts: [{ kind: "tuple", parts: [{ kind: "float", low: 0 }, { kind: "float", low: 0 }] }, { kind: "none" }] }, ownerOnly: false, placeholder: null }, { name: "team", type: { kind: "union", reorder: 6, parts: [{ kind: "int" }, { kind: "none" }] }, ownerOnly: false, placeholder: null }, { name: "name", type: { kind: "str" }, ownerOnly: false, placeholder: "" }], defaults: { parent: null, position: [0.0, 0.0], angle: 0.0, bounds: null, team: null, name: "" } },
    { name: "Score", is: ["Score"], predicted: false, numerics: [{ name: "position", kind: "float", length: 2, scale: 1000.0, ownerOnly: false }, { name: "angle", kind: "angle", length: 0, scale: 1000.0, ownerOnly: false }, { name: "goals", kind: "int", length: 2, scale: 1.0, ownerOnly: false }, { name: "seconds", kind: "int", length: 0, scale: 1.0, ownerOnly: false }], boxed: [{ name: "parent", type: { kind: "union", reorder: 7, parts: [{ kind: "int" }, { kind: "none" }] }, ownerOnly: false, placeholder: null }, { name: "bounds", type: { kind: "union", reorder: 8, parts: [{ kind: "tuple", parts: [{ kind: "float", low: 0 }, { kind: "float", low: 0 }] }, { kind: "none" }] }, ownerOnly: false, placeholder: null }], defaults: { parent: null, position: [0.0, 0.0], angle: 0.0, bounds: null, goals: [0, 0], seconds: 0 } },
  ],
  messages: [
    { name: "Goal", type: { kind: "model", name: "Goal", tagged: true, fields: [{ name: "team", type: { kind: "int" } }] }, delivery: "reliable", channel: "default", reply: null },
    { name: "Play", type: { kind: "model", name: "Play", tagged: true, fields: [{ name: "code", type: { kind: "str", longest: 16 }, default: "" }] }, delivery: "reliable", channel: "default", reply: "Seat" },
    { name: "Seat", type: { kind: "model", name: "Seat", tagged: true, fields: [{ name: "code", type: { kind: "str" } }] }, delivery: "reliable", channel: "default", reply: null },
  ],
  input: { type: { kind: "model", name: "Controls", tagged: false, fields: [{ name: "throttle", type: { kind: "float", low: -1, high: 1, scale: 32.0 }, default: 0.0 }, { name: "turn", type: { kind: "float", low: -1, high: 1, scale: 32.0 }, default: 0.0 }] }, default: { throttle: 0.0, turn: 0.0 }, actions: { parts: {  } } },
  predicts: "simulate",
});
