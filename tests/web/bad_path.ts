/** Loss, delay and outages between the client and either transport, and a hidden tab's timers. */

const realTimeout = globalThis.setTimeout.bind(globalThis);

export const path = { loss: 0, delay: 0, jitter: 0, sockets: [] as WebSocket[] };

export const sleep = (seconds: number) => new Promise((wake) => realTimeout(wake, 1000 * seconds));

export async function until(condition: () => unknown, seconds = 20) {
  const deadline = performance.now() + 1000 * seconds;
  while (!condition()) {
    if (performance.now() > deadline) throw new Error(`never true: ${condition}`);
    await sleep(0.01);
  }
}

let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;

function carry(deliver: () => void) {
  if (random() < path.loss) return;
  if (path.delay) realTimeout(deliver, 1000 * (path.delay + path.jitter * random()));
  else deliver();
}

/** Wraps `send` and `onDatagram` of every transport of these classes. */
export function impair(...classes: { prototype: any; open: any }[]) {
  for (const cls of classes) {
    const open = cls.open.bind(cls);
    cls.open = async (...args: unknown[]) => {
      const transport = await open(...args);
      if (transport.socket) path.sockets.push(transport.socket);
      const send = transport.send.bind(transport);
      let receive = transport.onDatagram;
      transport.send = (datagram: Uint8Array) => carry(() => send(datagram));
      Object.defineProperty(transport, "onDatagram", {
        get: () => (datagram: Uint8Array) => carry(() => receive(datagram)),
        set: (handler) => (receive = handler),
      });
      return transport;
    };
  }
}

/** As in Chromium's strictest throttling, timers wait a minute. */
export function hide() {
  Object.defineProperty(document, "hidden", { value: true });
  (globalThis as any).setTimeout = (callback: () => void) => realTimeout(callback, 60_000);
}
