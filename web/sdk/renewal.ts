import type { Credentials } from "./credentials.ts";
import type { HeadcountError, Report } from "./errors.ts";

const renewEarlyMillis = 30_000;
const maxBackoffMillis = 60_000;
/** No token lasts longer, whatever a wrong clock makes of it. */
const maxTtlMillis = 24 * 60 * 60 * 1000;

/** A random wait of half to all of a limit, which starts at a second and doubles. */
export function backoff(failures: number): number {
  return (0.5 + Math.random() / 2) * Math.min(1000 * 2 ** failures, maxBackoffMillis);
}

/** Decides when to ask for a new token. */
export class Renewal {
  /** Stays set while its attempt runs. */
  private timer: ReturnType<typeof setTimeout> | undefined;
  private tries = 0;
  /** Whether a token has expired since the server last accepted one. */
  private overdue = false;
  private reported = false;

  constructor(
    private readonly credentials: Credentials,
    private readonly lifetime: AbortSignal,
    private readonly report: Report,
    private readonly giveUp: Report,
  ) {
    lifetime.addEventListener("abort", () => clearTimeout(this.timer));
  }

  /** Schedules the next renewal. If an accepted token looks expired, our clock is wrong, so we wait for the server to reject it. */
  accepted(): void {
    this.cancel();
    this.tries = 0;
    this.overdue = this.reported = false;
    const left = Math.min(this.credentials.millisLeft(), maxTtlMillis);
    if (left > 0) this.schedule(Math.max(left - renewEarlyMillis, left / 2, 1000));
  }

  expired(): void {
    if (!this.overdue) this.renewNow();
    else if (!this.timer) this.schedule(backoff(this.tries++));
    this.overdue = true;
  }

  renewNow(): void {
    this.tries = 0;
    this.schedule(0);
  }

  /** Cancels the scheduled renewal, until the server next accepts or rejects the token. */
  cancel(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private schedule(millis: number): void {
    this.cancel();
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
      if (!this.reported) this.report(error);
      this.reported = true;
    }
    if (this.credentials.token === token) this.schedule(backoff(this.tries++));
    else this.cancel();
  }
}
