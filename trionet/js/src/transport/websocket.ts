import { type Transport, within } from "./transport.js";

const SUBPROTOCOL = "trionet.1";
const OPEN_TIMEOUT_MS = 5000;
/** With more bytes than this unsent, the socket has stalled and datagrams are dropped. */
const MOST_UNSENT = 16384;

/** The server's first message, and its only one in text. */
export interface Greeting {
  webtransport?: { port: number; hash: number[] };
}

export class WebSocketTransport implements Transport {
  readonly kind = "websocket";
  readonly mtu = 1200;
  onDatagram: (datagram: Uint8Array) => void = () => {};
  onClose: () => void = () => {};

  private constructor(
    private readonly socket: WebSocket,
    readonly greeting: Greeting,
  ) {
    socket.onmessage = ({ data }) => {
      if (data instanceof ArrayBuffer) this.onDatagram(new Uint8Array(data));
    };
    socket.onclose = () => this.onClose();
  }

  static async open(url: URL): Promise<WebSocketTransport> {
    const socket = new WebSocket(url.href.replace(/^http/, "ws"), SUBPROTOCOL);
    socket.binaryType = "arraybuffer";
    const first = new Promise<string>((resolve, reject) => {
      socket.onmessage = ({ data }) => resolve(data);
      socket.onerror = socket.onclose = () =>
        reject(new Error("the server is not there, or does not allow this page's origin"));
    });
    try {
      const greeting: Greeting = JSON.parse(await within(OPEN_TIMEOUT_MS, first));
      return new WebSocketTransport(socket, greeting);
    } catch (error) {
      socket.close();
      throw error;
    }
  }

  send(datagram: Uint8Array): void {
    const { socket } = this;
    if (socket.readyState === socket.OPEN && socket.bufferedAmount <= MOST_UNSENT) {
      socket.send(datagram as Uint8Array<ArrayBuffer>);
    }
  }

  close(): void {
    this.socket.onmessage = this.socket.onclose = null;
    this.socket.close();
  }
}
