/** What `trionet export` writes of a game, and the types that go with it. */

export type Values = Record<string, unknown>;

/** pydantic's constraints. Those on a number are inclusive, and infinite where absent. */
interface Limits {
  low?: number | bigint;
  high?: number | bigint;
  shortest?: number;
  longest?: number;
}

interface Common extends Limits {
  /** Of a union or `Literal`: its place in `Description.reorderable`. */
  reorder?: number;
}

/** One annotation. A `choice` is an enum or a `Literal`. */
export type Type = Common &
  (
    | { kind: "none" | "bool" | "int" | "str" | "bytes" }
    | { kind: "float"; scale?: number; infinite?: boolean }
    | { kind: "choice"; members: readonly unknown[] }
    | { kind: "flag"; bits: number | bigint }
    | { kind: "union" | "tuple"; parts: readonly Type[] }
    | { kind: "list" | "set"; item: Type }
    | { kind: "dict"; key: Type; item: Type }
    | Model
  );

export interface Model {
  kind: "model";
  name: string;
  /** Whether its values have a `$type`. */
  tagged: boolean;
  fields: readonly Field[];
}

export interface Field {
  name: string;
  type: Type;
  default?: unknown;
}

/** An entity's field that travels as integer columns. */
export interface Numeric {
  name: string;
  kind: "float" | "angle" | "rotation" | "int" | "bool" | "enum";
  /** 0 for a scalar. */
  length: number;
  /** Steps in a unit. */
  scale: number;
  ownerOnly: boolean;
  /** The first and last steps, where rounding alone could pass the field's bounds. */
  steps?: readonly [number, number];
}

/** An entity's field that travels as CBOR. */
export interface Boxed {
  name: string;
  type: Type;
  ownerOnly: boolean;
  /** What it shows until a large value has arrived. */
  placeholder: unknown;
}

export interface EntityType {
  name: string;
  /** Its own name, and those of the classes that it inherits from. */
  is: readonly string[];
  predicted: boolean;
  numerics: readonly Numeric[];
  boxed: readonly Boxed[];
  defaults: Values;
}

export interface MessageType {
  name: string;
  type: Model;
  delivery: "reliable" | "unreliable" | "latest";
  channel: string;
  /** The name of its reply, if it is a request. */
  reply: string | null;
}

/** Where an input has `Once` fields: the value itself, some of its parts, or each of its items. */
export type Actions =
  | { blank: unknown }
  | { parts: Readonly<Record<string, Actions>> }
  | { each: Actions };

export interface Description {
  format: number;
  tickRate: number;
  sendRate: number;
  parts: readonly (readonly [string, string])[];
  /** CBOR, in hex. */
  outline: string;
  /** The members of each union and `Literal`, in the order that the server's terms count from. */
  reorderable: readonly (readonly number[])[];
  entities: readonly EntityType[];
  messages: readonly MessageType[];
  input: { type: Model; default: Values; actions: Actions } | null;
  predicts: "step" | "simulate" | null;
}

export interface Message {
  readonly $type: string;
}

export interface Entity {
  readonly $type: string;
  readonly id: number;
  parent: number | null;
  position: readonly number[];
}

/** A game's types, for the compiler alone. */
export interface GameTypes {
  /** Any entity. */
  entity: Entity;
  /** By the name of a class: its entities, and those of its subclasses. */
  entities: object;
  /** Any message. */
  message: Message;
  /** By the name of a request: its reply. */
  replies: object;
  input: object;
}
