/** Why a client cannot join. A reason travels as text, whose opening words give its code. */

import { ConnectError } from "../errors.js";

const CODES = Object.entries({
  "refused:": "refused",
  "the client's Game differs": "game_differs",
  "the server speaks protocol version": "version",
  "this client is too old": "version",
  "this client is newer than the server": "version",
  "wrong server key": "wrong_key",
  "protocol error": "protocol_error",
  "timed out": "timeout",
  "the server is full": "full",
  "the room is full": "full",
  "too many clients from this address": "full",
  "the server is busy with other handshakes": "busy",
  "too many handshakes from this address": "busy",
  "the server cannot reach its fleet's directory": "busy",
  "the server is draining, and takes no new rooms": "draining",
  "no such room": "no_such_room",
  "the room is locked": "locked",
  "the room's options are invalid": "bad_options",
  "too many rooms": "too_many_rooms",
  "too many wrong codes from this address": "too_many_guesses",
  "no seat is held for that resume token": "no_seat",
});

export function refusal(reason: string, otherwise = "closed"): ConnectError {
  return new ConnectError(
    reason,
    CODES.find(([words]) => reason.startsWith(words))?.[1] ?? otherwise,
  );
}
