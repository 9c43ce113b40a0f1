import { callHost, HeadcountError, named, type Report } from "./errors.ts";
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

interface Waiting extends CheckIn {
  refusal?: HeadcountError;
  resolve(checkIn: CheckIn): void;
  reject(error: HeadcountError): void;
}

const claimPrefix = "headcount:first:1:";
/** Longer than any batch is kept. */
const claimMillis = 8 * 24 * 60 * 60 * 1000;

/** The check-ins that wait for the server, and the telling of each first once. */
export class CheckIns {
  private readonly waiting = new Map<number, Waiting>();

  constructor(
    private readonly replica: Replica,
    private readonly settings: CheckInSettings,
  ) {}

  send(event: string, done: boolean): Promise<CheckIn> {
    const sequence = this.replica.checkIn(this.settings.site, event, done);
    return new Promise((resolve, reject) => this.waiting.set(sequence, { event, first: false, resolve, reject }));
  }

  first(event: ReplicaEvent): void {
    const { owner, onCheckIn, report } = this.settings;
    if (owner !== undefined && !claimFirst(event)) return;
    const waiting = this.find(event);
    if (waiting) {
      waiting.first = true;
    } else if (onCheckIn) {
      const checkIn = { event: event.key.split(":")[3]!, first: true };
      callHost(onCheckIn, checkIn, (cause) => report(named("callback_failed", "onCheckIn threw", cause)));
    }
  }

  /** Returns whether the refusal is that of a waiting call. */
  refused(event: ReplicaEvent): boolean {
    const waiting = this.find(event);
    if (waiting) waiting.refusal = new HeadcountError(event.code, event.message || event.code);
    return waiting !== undefined;
  }

  settled(event: ReplicaEvent): void {
    const waiting = this.find(event);
    if (!waiting) return;
    this.waiting.delete(event.sequence);
    if (waiting.refusal) waiting.reject(waiting.refusal);
    else waiting.resolve({ event: waiting.event, first: waiting.first });
  }

  /** Their batches stay, and onCheckIn hears of any that turns out first. */
  rejectAll(error: HeadcountError): void {
    for (const waiting of this.waiting.values()) waiting.reject(error);
    this.waiting.clear();
  }

  private find({ writer, sequence }: ReplicaEvent): Waiting | undefined {
    return writer === this.replica.writer ? this.waiting.get(sequence) : undefined;
  }
}

/**
 * A page can end between an ack and the deletion of its batch, and the server gives the next tab
 * the same answer. This note is written synchronously, and says that the answer has been told.
 */
function claimFirst({ writer, sequence }: ReplicaEvent): boolean {
  const claim = `${claimPrefix}${writer}:${sequence}`;
  try {
    if (localStorage.getItem(claim)) return false;
    for (const key of Object.keys(localStorage)) {
      if (key.startsWith(claimPrefix) && Number(localStorage.getItem(key)) < Date.now() - claimMillis) localStorage.removeItem(key);
    }
    localStorage.setItem(claim, String(Date.now()));
  } catch {
    // With storage full or blocked, a first is better told than lost.
  }
  return true;
}
