export type TransportKind = "websocket" | "webtransport";

/** Carries trionet's datagrams as they are, still sealed. Like UDP, it may lose any of them. */
export interface Transport {
  readonly kind: TransportKind;
  /** The largest datagram that it carries, in bytes. */
  readonly mtu: number;
  /** Never waits and never throws. */
  send(datagram: Uint8Array): void;
  onDatagram: (datagram: Uint8Array) => void;
  /** Called once if the transport is lost, and never after `close`. */
  onClose: () => void;
  close(): void;
}

/** Settles as `promise` does, or fails after so many milliseconds. */
export function within<T>(milliseconds: number, promise: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error("no answer")), milliseconds);
    promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
