/** The local clock, in seconds. */
export function localTime(): number {
  return performance.now() / 1000;
}

/** Whether the page is out of sight, where a timer may fire as seldom as once a minute. */
export function hidden(): boolean {
  return typeof document !== "undefined" && document.hidden;
}

const LONGEST_MS = 2 ** 31 - 1;

/** One timer. It may ring early or very late, so `ring` looks at the clock and sets it again. */
export class Alarm {
  private timer: ReturnType<typeof setTimeout> | undefined;
  private at = Infinity;

  constructor(private readonly ring: () => void) {}

  /** Ring no later than `at`, on the local clock. */
  set(at: number): void {
    if (at >= this.at) return;
    this.clear();
    this.at = at;
    this.timer = setTimeout(
      () => {
        this.at = Infinity;
        this.ring();
      },
      Math.min(Math.max(Math.ceil((at - localTime()) * 1000), 0), LONGEST_MS),
    );
  }

  clear(): void {
    clearTimeout(this.timer);
    this.at = Infinity;
  }
}

/** Wakes those who wait for something to change. They then look again for themselves. */
export class Signal {
  private readonly waiting = new Set<() => void>();

  /** Resolves at the next `notify`, or at `deadline` on the local clock. */
  wait(deadline = Infinity): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        alarm.clear();
        this.waiting.delete(wake);
        resolve();
      };
      const alarm = new Alarm(wake);
      alarm.set(deadline);
      this.waiting.add(wake);
    });
  }

  notify(): void {
    for (const wake of this.waiting) wake();
  }
}
