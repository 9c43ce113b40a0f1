import type { Credentials } from "./credentials.ts";
import type { HeadcountError, Report } from "./errors.ts";

const leadMillis = 30_000;
const maxBackoffMillis = 60_000;
/** No token lasts longer, whatever a wrong clock makes of it. */
const maxLifeMillis = 24 * 60 * 60 * 1000;

/** A random wait of half to all of a limit, which starts at a second and doubles. */
export function backoff(failures: number): number {
  return (0.5 + Math.random() / 2) * Math.min(1000 * 2 ** failures, maxBackoffMillis);
}

/** Decides when to ask for a new token. */
export class Renewal {
  /** Stays set while its attempt runs. */
  private timer: ReturnType<typeof setTimeout> | undefined;
  private tries = 0;
  /** Whether a token has expired since the server last took one. */
  private overdue = false;
  private complained = false;

  constructor(
    private readonly credentials: Credentials,
    private readonly lifetime: AbortSignal,
    private readonly report: Report,
    private readonly giveUp: Report,
  ) {
    lifetime.addEventListener("abort", () => clearTimeout(this.timer));
  }

  /** The server has taken the token. If it looks expired, our clock is wrong and the server will say when. */
  accepted(): void {
    this.rest();
    this.tries = 0;
    this.overdue = this.complained = false;
    const left = Math.min(this.credentials.millisLeft(), maxLifeMillis);
    if (left > 0) this.plan(Math.max(left - leadMillis, left / 2, 1000));
  }

  expired(): void {
    if (!this.overdue) this.now();
    else if (!this.timer) this.plan(backoff(this.tries++));
    this.overdue = true;
  }

  now(): void {
    this.tries = 0;
    this.plan(0);
  }

  /** Waits for the server's next word on the token. */
  rest(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private plan(millis: number): void {
    this.rest();
    if (this.credentials.renewable && !this.lifetime.aborted) this.timer = setTimeout(() => void this.attempt(), millis);
  }

  private async attempt(): Promise<void> {
    const { token } = this.credentials;
    try {
      await this.credentials.renew();
    } catch (cause) {
      const error = cause as HeadcountError;
      if (this.lifetime.aborted) return;
      if (error.code === "user_changed") return this.giveUp(error);
      if (!this.complained) this.report(error);
      this.complained = true;
    }
    if (this.credentials.token === token) this.plan(backoff(this.tries++));
    else this.rest();
  }
}
