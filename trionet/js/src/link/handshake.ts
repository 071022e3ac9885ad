/** Says hello until the server replies, and checks its key. */

import { equalBytes } from "@noble/ciphers/utils.js";
import { bytesToHex } from "@noble/hashes/utils.js";

import { decodeUntrusted, encode } from "../cbor.js";
import type { ConnectError } from "../errors.js";
import { localTime, Signal } from "../timing/alarm.js";
import type { Transport } from "../transport/index.js";
import { type Exchange, Initiator } from "./noise.js";
import { clipReason, Kind, VERSION } from "./packets.js";
import { refusal } from "./refusals.js";
import { array, bytes, count, flag, orNull, text, wide } from "./untrusted.js";

const FIRST_RETRY = 0.2;
const LONGEST_RETRY = 0.5;
/** With its cookie, this pads a hello to 128 bytes. */
const PADDING = 88;
const MAX_COOKIE = 16;
const ECHO_SIZE = 8;

export interface Keys extends Exchange {
  connectionId: bigint;
  /** A first guess at the round trip. */
  rtt: number;
}

export class Handshake {
  private readonly noise = new Initiator();
  private readonly progress = new Signal();
  private cookie: Uint8Array = new Uint8Array();
  private askedAt = localTime();
  private retryAt = 0;
  private keys: Keys | null = null;
  private failure: ConnectError | null = null;
  /** The likeliest cause, should time run out. */
  private obstacle = "timed out: the server did not answer";

  constructor(
    private readonly transport: Transport,
    private readonly pinnedKey: Uint8Array | null,
  ) {}

  /** Rejects with `ConnectError`. */
  async run(deadline: number): Promise<Keys> {
    this.transport.onDatagram = (datagram) => {
      if (!this.keys)
        orNull(() => {
          this.receiveUntrusted(datagram);
        });
      this.progress.notify();
    };
    this.transport.onClose = () => {
      this.failure ??= refusal("the connection was cut during the handshake");
      this.progress.notify();
    };
    for (let retry = FIRST_RETRY; ; await this.progress.wait(Math.min(this.retryAt, deadline))) {
      if (this.failure) throw this.failure;
      if (this.keys) return this.keys;
      const now = localTime();
      if (now >= deadline) throw refusal(this.obstacle, "timeout");
      if (now >= this.retryAt) {
        this.retryAt = now + retry;
        retry = Math.min(1.5 * retry, LONGEST_RETRY);
        const padding = new Uint8Array(PADDING - this.cookie.length);
        this.transport.send(
          encode([VERSION, Kind.hello, this.noise.message, this.cookie, padding]),
        );
      }
    }
  }

  private receiveUntrusted(datagram: Uint8Array): void {
    const [version, kind, first, second, third] = array(decodeUntrusted(datagram));
    const echoed = equalBytes(bytes(first), this.noise.message.subarray(0, ECHO_SIZE));
    if (version !== VERSION) {
      if (kind !== Kind.refusal || !echoed) return;
      const theirs = String(count(version));
      this.failure = refusal(
        `the server speaks protocol version ${theirs}, and this client version ${String(VERSION)}`,
      );
    } else if (kind === Kind.reply) {
      this.takeReply(this.noise.readReply(bytes(first)));
    } else if (kind === Kind.cookie && echoed && bytes(second).length <= MAX_COOKIE) {
      if (!this.cookie.length) this.askedAt = this.retryAt = localTime();
      this.cookie = bytes(second);
      this.obstacle = "the server answered, but the handshake did not finish";
    } else if (kind === Kind.refusal && echoed) {
      this.obstacle = clipReason(text(second));
      if (flag(third)) this.failure = refusal(this.obstacle);
    }
  }

  private takeReply(exchange: Exchange): void {
    if (this.pinnedKey && !equalBytes(this.pinnedKey, exchange.serverKey)) {
      this.failure = refusal(
        `wrong server key: it has ${bytesToHex(exchange.serverKey)}, which is not the one pinned`,
      );
      return;
    }
    const rtt = Math.min(localTime() - this.askedAt, LONGEST_RETRY);
    this.keys = { ...exchange, connectionId: wide(decodeUntrusted(exchange.payload)), rtt };
  }
}
