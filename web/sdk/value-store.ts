import { HeadcountError, wrapError, type Report } from "./errors.ts";
import { waitAtMost } from "./timeout.ts";
import { maxStoredBytes, ValueDatabase, type Edit, type SavedValue, type ValueKind } from "./value-database.ts";

/** Set in localStorage once the origin stores values, so that a page which never does need not open their database. */
const inUseKey = "headcount:values:1";
const patienceMillis = 1000;
const clearingMillis = 5000;

/** Guards a client against its value database: that may fail, hang, or be cleared from another tab. */
export class ValueStore {
  private readonly database: ValueDatabase;
  /** Carries the owner whose values were cleared. */
  private readonly clearings = typeof BroadcastChannel === "undefined" ? undefined : new BroadcastChannel(inUseKey);
  private used = false;
  private cleared = false;
  private closed = false;
  private reported = false;
  /** Whether work has outlasted a wait, and none has ended since. */
  private stalled = false;
  private queuedBytes = 0;
  private latest: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly owner: string,
    private readonly report: Report,
  ) {
    this.database = new ValueDatabase(owner);
    this.clearings?.addEventListener("message", ({ data }) => {
      if (data !== owner || this.cleared) return;
      this.cleared = true;
      // This client may have written since the other cleared.
      if (this.used) this.database.clear().catch((cause) => this.reportOnce(cause));
    });
  }

  /** Whether there may be stored values to keep up to date. */
  get inUse(): boolean {
    try {
      return !this.cleared && (this.used || localStorage.getItem(inUseKey) !== null);
    } catch {
      return false;
    }
  }

  read(kind: ValueKind, key: string): Promise<SavedValue | undefined> {
    return this.attempt(0, () => this.database.read(kind, key));
  }

  async readAll(kind: ValueKind): Promise<[string, SavedValue][]> {
    return (await this.attempt(0, () => this.database.readAll(kind))) ?? [];
  }

  put(kind: ValueKind, key: string, saved: SavedValue): void {
    void this.attempt(saved.record.length, () => this.database.put(kind, key, saved).catch((cause) => this.discard(kind, [key], cause)));
  }

  /** The edits hold on to so many bytes until they are made. */
  edit(kind: ValueKind, edits: Map<string, Edit>, bytes: number): void {
    if (edits.size > 0) void this.attempt(bytes, () => this.database.edit(kind, edits).catch((cause) => this.discard(kind, edits.keys(), cause)));
  }

  remove(kind: ValueKind, key: string): void {
    if (this.inUse) void this.attempt(0, () => this.database.remove(kind, key));
  }

  /** Waits briefly for the work so far, and not at all for storage that hangs. */
  async idle(): Promise<void> {
    if (this.stalled) return;
    let ended = false;
    await waitAtMost(patienceMillis, this.latest.then(() => void (ended = true)));
    this.stalled = !ended;
  }

  /** Deletes the owner's values, and stops its open clients in every tab from storing more. */
  async clear(): Promise<void> {
    this.cleared = true;
    const channel = new BroadcastChannel(inUseKey);
    // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a channel takes no origin
    channel.postMessage(this.owner);
    channel.close();
    let failure: unknown = "no answer in time";
    await waitAtMost(clearingMillis, this.database.clear().then(() => void (failure = undefined), (cause) => void (failure = cause ?? "aborted")));
    this.database.close();
    if (failure) throw wrapError("storage_unavailable", "the stored values were not cleared", failure);
  }

  close(): void {
    this.closed = true;
    this.clearings?.close();
    this.database.close();
  }

  reportOnce(cause: unknown): void {
    const { message } = wrapError("", "values may not outlive this page", cause);
    if (!this.reported) this.report(new HeadcountError("storage_unavailable", message, { cause }));
    this.reported = true;
  }

  /** A value that missed a write would show that write undone, so it is better gone. */
  private discard(kind: ValueKind, keys: Iterable<string>, cause: unknown): never {
    if (kind === "followed") for (const key of keys) this.database.remove(kind, key).catch(() => {});
    throw cause;
  }

  private async attempt<T>(bytes: number, work: () => Promise<T>): Promise<T | undefined> {
    if (this.cleared || this.closed) return undefined;
    this.queuedBytes += bytes;
    try {
      if (bytes > 0 && this.queuedBytes > maxStoredBytes) throw new Error("storage does not keep up");
      this.markInUse();
      const working = work();
      this.latest = working.catch(() => {});
      return await working.finally(() => (this.stalled = false));
    } catch (cause) {
      this.reportOnce(cause);
      return undefined;
    } finally {
      this.queuedBytes -= bytes;
    }
  }

  private markInUse(): void {
    if (this.used) return;
    this.used = true;
    try {
      localStorage.setItem(inUseKey, "1");
    } catch (cause) {
      this.reportOnce(cause);
    }
  }
}
