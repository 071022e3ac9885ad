/** Joins one server, or the member of its fleet that it names, again and again if need be. */

import { ConnectError, messageOf, UsageError } from "../errors.js";
import { Handshake } from "../link/handshake.js";
import { Link } from "../link/link.js";
import { refusal } from "../link/refusals.js";
import { Alarm, localTime } from "../timing/alarm.js";
import {
  openTransport,
  redirectUrl,
  type Transport,
  type TransportKind,
} from "../transport/index.js";
import { within } from "../transport/transport.js";
import { type Join, joinRecord, parseWelcome, type Redirect, type Welcome } from "./control.js";

export const LEFT = "the client left";

const MOST_REDIRECTS = 16;
/** Seconds of silence, plus twice what the first member took, after which another is given up. */
const DEAD_AFTER = 1;
const TRY_ANOTHER = ["timeout", "unreachable", "wrong_key", "game_differs", "version", "closed"];

/** Called as the welcome is read, before whatever shares its datagram. It takes over the link. */
export type OnWelcome<R> = (link: Link, welcome: Welcome) => R;

interface Target {
  url: string;
  key: Uint8Array | null;
}

type Answer<R> = { welcomed: R } | { redirect: Redirect; from: string };

export class Caller {
  constructor(
    private home: Target,
    private readonly kind: TransportKind | undefined,
    readonly timeout: number,
  ) {}

  /** Rejects with a `ConnectError` that has the bare cause. */
  async join<R>(join: Join, deadline: number, onWelcome: OnWelcome<R>): Promise<R> {
    const began = localTime();
    const anywhere = !join.asked.resume && join.asked.room?.code === undefined;
    let answer = await this.joinAt(this.home, join, deadline, deadline, onWelcome);
    const patience = anywhere ? DEAD_AFTER + 2 * (localTime() - began) : Infinity;
    for (let redirects = 0; "redirect" in answer; redirects++) {
      if (redirects === MOST_REDIRECTS)
        throw new ConnectError(`redirected over ${MOST_REDIRECTS} times`, "busy");
      const { host, web, key, ticket } = answer.redirect;
      try {
        if (!web) throw new ConnectError("that server admits no browsers", "unreachable");
        // A pinned key holds for every member, whatever the directory says.
        const target = { url: redirectUrl(answer.from, host, web), key: this.home.key ?? key };
        const answerBy = Math.min(localTime() + patience, deadline);
        answer = await this.joinAt(target, { ...join, ticket }, answerBy, deadline, onWelcome);
      } catch (error) {
        if (!(error instanceof ConnectError)) throw error;
        if (!anywhere || !TRY_ANOTHER.includes(error.code) || localTime() >= deadline) {
          throw new ConnectError(`${error.message} (after a redirect)`, error.code);
        }
        // Shown a ticket, the first member keeps us if it can.
        answer = await this.joinAt(this.home, { ...join, ticket }, deadline, deadline, onWelcome);
      }
    }
    return answer.welcomed;
  }

  private async joinAt<R>(
    { url, key }: Target,
    join: Join,
    answerBy: number,
    deadline: number,
    onWelcome: OnWelcome<R>,
  ): Promise<Answer<R>> {
    const transport = await this.open(url, answerBy);
    const keys = await new Handshake(transport, key).run(deadline).catch((error: unknown) => {
      transport.close();
      throw error;
    });
    const link = new Link(transport, keys, this.timeout);
    const alarm = new Alarm(() => {
      // A close that is not graceful leaves a held seat held.
      link.abort(
        "timed out: the server answered, but did not admit this client",
        !join.asked.resume,
      );
    });
    alarm.set(deadline);
    return new Promise((resolve, reject) => {
      link.onEnd = ({ reason }) => {
        alarm.clear();
        reject(refusal(reason));
      };
      link.onControl = (record) => {
        const welcome = parseWelcome(record);
        alarm.clear();
        link.mtu = Math.min(link.mtu, welcome.mtu);
        link.resetToken = welcome.resetToken;
        if (welcome.redirect) {
          resolve({ redirect: welcome.redirect, from: url });
          link.abort(LEFT, true);
        } else {
          // Coming back, we go straight there, and trust no other.
          this.home = { url, key: keys.serverKey };
          try {
            resolve({ welcomed: onWelcome(link, welcome) });
          } catch (error) {
            if (!(error instanceof UsageError)) throw error;
            reject(error);
            link.abort(LEFT, true);
          }
        }
      };
      link.sendControl(joinRecord(join, link.mtu));
    });
  }

  private async open(url: string, answerBy: number): Promise<Transport> {
    const opening = openTransport(url, this.kind);
    try {
      return await within(1000 * (answerBy - localTime()), opening);
    } catch (error) {
      opening.then(
        (late) => late.close(),
        () => undefined,
      );
      throw refusal(messageOf(error), localTime() >= answerBy - 0.002 ? "timeout" : "unreachable");
    }
  }
}
