/**
 * How far ahead of the server a client ticks, so that its inputs arrive just in time.
 *
 * The server reports how early the tightest recent input came. With the lead that this input was
 * sent at, that gives how long it took. The lead covers nearly all such trips, plus one tick, so
 * that the next datagram's copy of a lost input is in time too. Times are in seconds.
 */

const LONGEST_LEAD = 1.5;
const REPORT_SECONDS = 10;
// The lead covers the mean trip plus so many standard deviations, and at least this share of trips.
const DEVIATIONS = 2.1;
const COVERED = 0.95;
/** Ticks run a little after their time, and reports are rounded. */
const SLACK = 0.002;
/** Beyond the usual trip. An outage is not worth running seconds ahead for. */
const MOST_MARGIN = 0.1;
// Seconds a second. The lead rises as fast as ticks can follow, and falls gently.
const RISE_RATE = 0.15;
const FALL_RATE = 0.02;
/** Reports in a row that show a longer route. The client then skips ticks to get ahead at once. */
const SURELY_LATE = 5;
const REMEMBERED_TICKS = 1024;

export class Lead {
  seconds = 0;
  mustJump = false;
  private trips: number[] = [];
  private readonly leads = new Map<number, number>();
  /** Of the newest input. */
  private ahead = Infinity;
  private fastest = 0;
  private readonly period: number;

  constructor(
    tickRate: number,
    private readonly sendRate: number,
  ) {
    this.period = 1 / tickRate;
    this.restart(0);
  }

  /** Starts from a guess: at first, and when the clock that timed the trips proves wrong. */
  restart(latency: number): void {
    [this.trips, this.ahead, this.fastest, this.mustJump] = [[], Infinity, 0, false];
    this.leads.clear();
    this.seconds = Math.min(latency + this.period + Math.min(latency, 0.05), LONGEST_LEAD);
  }

  /** The input for `tick` fell due this many seconds before that tick's server time. */
  sent(tick: number, ahead: number): void {
    this.leads.set(tick, (this.ahead = ahead));
    this.mustJump = false;
    if (this.leads.size > REMEMBERED_TICKS) this.leads.delete(this.leads.keys().next().value!);
  }

  /** Datagrams that should carry an input: all that could bring it in time, and one more. */
  get usefulCopies(): number {
    return Math.max(Math.floor((this.seconds - this.fastest) / this.period) + 2, 3);
  }

  report(tick: number, early: number): void {
    const ahead = this.leads.get(tick);
    if (ahead === undefined) return;
    this.leads.delete(tick);
    if (this.trips.push(ahead - early) > Math.max(REPORT_SECONDS * this.sendRate, SURELY_LATE)) {
      this.trips.shift();
    }
    const last = this.trips.slice(-SURELY_LATE);
    if (last.length === SURELY_LATE && Math.min(...last, LONGEST_LEAD) > this.ahead + this.period) {
      [this.mustJump, this.trips] = [true, last];
    }
    let wanted = this.covering() + this.period + SLACK;
    if (!this.mustJump) wanted = Math.min(wanted, this.seconds + RISE_RATE / this.sendRate);
    // After a real drop in delay, there is no need to creep down for many seconds.
    const fall = Math.max(FALL_RATE / this.sendRate, (this.seconds - wanted - MOST_MARGIN) / 10);
    this.seconds = Math.min(Math.max(wanted, this.seconds - fall, 0), LONGEST_LEAD);
  }

  private covering(): number {
    const recent = sorted(this.trips.slice(-Math.max(Math.round(this.sendRate), 3)));
    const usual = recent[recent.length >> 1]!;
    const trips = sorted(this.trips.map((trip) => Math.min(trip, usual + MOST_MARGIN)));
    this.fastest = trips[0]!;
    const average = mean(trips);
    const spread = Math.sqrt(mean(trips.map((trip) => (trip - average) ** 2)));
    const most = trips[Math.floor(COVERED * trips.length)]!;
    return Math.min(Math.max(average + DEVIATIONS * spread, most, usual), usual + MOST_MARGIN);
  }
}

function sorted(numbers: number[]): number[] {
  return numbers.sort((a, b) => a - b);
}

function mean(numbers: number[]): number {
  return numbers.reduce((sum, number) => sum + number) / numbers.length;
}
