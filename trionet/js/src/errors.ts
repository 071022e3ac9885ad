/** Every error that trionet throws on purpose. */
export class TrionetError extends Error {
  override name = "TrionetError";
}

/** The game misused the library, and the message says how. */
export class UsageError extends TrionetError {
  override name = "UsageError";
}

/** A client could not join. The message names the cause, and `code` is a stable word for it. */
export class ConnectError extends TrionetError {
  override name = "ConnectError";
  readonly code: string;

  constructor(message: string, code = "closed") {
    super(message);
    this.code = code;
  }
}

/** The connection has ended. `reason` says why. */
export class ConnectionClosed extends TrionetError {
  override name = "ConnectionClosed";
  readonly reason: string;

  constructor(reason: string) {
    super(reason);
    this.reason = reason;
  }
}

/** A no, with its reason. `request` rejects with it, and `reply` takes it. */
export class Refused extends TrionetError {
  override name = "Refused";
}

/** A request will get no answer, and the message says why. It may have been carried out. */
export class Unanswered extends TrionetError {
  override name = "Unanswered";
}

/** Received bytes break the protocol. The only error that a parser throws; never public. */
export class MalformedError extends TrionetError {
  override name = "MalformedError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
