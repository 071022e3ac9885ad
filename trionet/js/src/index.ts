/** trionet's browser client. docs/browser-client.md is its guide. */

export type { Client, ClientStats } from "./client.js";
export { connect, type ConnectOptions, listRooms } from "./connect.js";
export { ConnectError, ConnectionClosed, Refused, TrionetError, Unanswered, UsageError } from "./errors.js";
export type { Entities, Tick } from "./replica/state.js";
export { Game } from "./schema/game.js";
export type { RoomInfo } from "./session/control.js";
export type { TransportKind } from "./transport/index.js";
