import { HeadcountError, runCallback, wrapError, type Report } from "./errors.ts";
import type { Replica, ReplicaEvent } from "./replica.ts";

export interface CheckIn {
  event: string;
  /** Whether it was the user's first of that event on its day. */
  first: boolean;
}

/** The part of a client's settings that check-ins use. */
interface CheckInSettings {
  site: string;
  /** Undefined if batches are not stored, so that no other tab can send them again. */
  owner: string | undefined;
  onCheckIn: ((checkIn: CheckIn) => unknown) | undefined;
  report: Report;
}

interface PendingCheckIn extends CheckIn {
  refusal?: HeadcountError;
  resolve(checkIn: CheckIn): void;
  reject(error: HeadcountError): void;
}

const reportedPrefix = "headcount:first:1:";
/** Longer than any batch is kept. */
const reportedTtlMillis = 8 * 24 * 60 * 60 * 1000;

/** Tracks the check-ins that wait for the server, and reports each first check-in of a day only once. */
export class CheckIns {
  private readonly pending = new Map<number, PendingCheckIn>();

  constructor(
    private readonly replica: Replica,
    private readonly settings: CheckInSettings,
  ) {}

  send(event: string, done: boolean): Promise<CheckIn> {
    const sequence = this.replica.checkIn(this.settings.site, event, done);
    return new Promise((resolve, reject) => this.pending.set(sequence, { event, first: false, resolve, reject }));
  }

  first(event: ReplicaEvent): void {
    const { owner, onCheckIn, report } = this.settings;
    if (owner !== undefined && !markReported(event)) return;
    const pending = this.find(event);
    if (pending) {
      pending.first = true;
    } else if (onCheckIn) {
      const checkIn = { event: event.key.split(":")[3]!, first: true };
      runCallback(onCheckIn, checkIn, (cause) => report(wrapError("callback_failed", "onCheckIn threw", cause)));
    }
  }

  /** Returns whether the refusal belongs to a pending check-in. */
  refused(event: ReplicaEvent): boolean {
    const pending = this.find(event);
    if (pending) pending.refusal = new HeadcountError(event.code, event.message || event.code);
    return pending !== undefined;
  }

  settled(event: ReplicaEvent): void {
    const pending = this.find(event);
    if (!pending) return;
    this.pending.delete(event.sequence);
    if (pending.refusal) pending.reject(pending.refusal);
    else pending.resolve({ event: pending.event, first: pending.first });
  }

  /** Their batches stay queued. If one turns out to be its day's first, onCheckIn is called. */
  rejectAll(error: HeadcountError): void {
    for (const pending of this.pending.values()) pending.reject(error);
    this.pending.clear();
  }

  private find({ writer, sequence }: ReplicaEvent): PendingCheckIn | undefined {
    return writer === this.replica.writer ? this.pending.get(sequence) : undefined;
  }
}

/**
 * Deduplicates first check-ins across tabs, and returns false if this one was already reported.
 *
 * A page can close between an ack and the deletion of its batch. The next tab then resends the batch
 * and gets the same ack. The marker is in localStorage because that is written synchronously.
 */
function markReported({ writer, sequence }: ReplicaEvent): boolean {
  const marker = `${reportedPrefix}${writer}:${sequence}`;
  try {
    if (localStorage.getItem(marker)) return false;
    for (const key of Object.keys(localStorage)) {
      if (key.startsWith(reportedPrefix) && Number(localStorage.getItem(key)) < Date.now() - reportedTtlMillis) localStorage.removeItem(key);
    }
    localStorage.setItem(marker, String(Date.now()));
  } catch {
    // With storage full or blocked, reporting it twice is better than never.
  }
  return true;
}
