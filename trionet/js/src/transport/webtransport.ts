import { type Transport, within } from "./transport.js";

/** How long a datagram may wait in the browser, and how many may. */
const STALE_MS = 250;
const MOST_WAITING = 64;
/** Closing discards unsent datagrams, and the last one says goodbye. */
const LINGER_MS = 100;

export class WebTransportDatagrams implements Transport {
  readonly kind = "webtransport";
  /** Firefox starts at this size, and drops larger datagrams in silence. */
  readonly mtu = 1024;
  onDatagram: (datagram: Uint8Array) => void = () => {};
  onClose: () => void = () => {};
  private readonly writer: WritableStreamDefaultWriter<Uint8Array>;
  private waiting = 0;
  private closed = false;

  private constructor(private readonly session: WebTransport) {
    const datagrams: typeof session.datagrams & { createWritable?(): WritableStream } =
      session.datagrams;
    datagrams.outgoingMaxAge = STALE_MS;
    datagrams.incomingHighWaterMark = datagrams.outgoingHighWaterMark = MOST_WAITING;
    this.writer = (datagrams.createWritable?.() ?? datagrams.writable).getWriter();
    void this.read(datagrams.readable.getReader());
  }

  /** `hash` is the SHA-256 of the certificate that the server made for itself. */
  static async open(url: URL, hash: number[], timeoutMs: number): Promise<WebTransportDatagrams> {
    const session = new WebTransport(url.href, {
      serverCertificateHashes: [{ algorithm: "sha-256", value: new Uint8Array(hash) }],
    });
    session.closed.catch(() => {});
    try {
      await within(timeoutMs, session.ready);
      return new WebTransportDatagrams(session);
    } catch (error) {
      session.close();
      throw error;
    }
  }

  send(datagram: Uint8Array): void {
    if (this.closed || this.waiting >= MOST_WAITING) return;
    const done = () => void this.waiting--;
    this.waiting++;
    this.writer.write(datagram.slice()).then(done, done);
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    setTimeout(() => this.session.close(), LINGER_MS);
  }

  private async read(reader: ReadableStreamDefaultReader<Uint8Array>): Promise<void> {
    for (;;) {
      const next = await reader.read().catch(() => undefined);
      if (this.closed) return;
      if (!next?.value) break;
      try {
        this.onDatagram(next.value);
      } catch (error) {
        reportError(error); // as for an event handler, so that reading goes on
      }
    }
    this.closed = true;
    this.onClose();
  }
}
