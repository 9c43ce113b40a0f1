import { Database, keyOf, storageVersion, type BatchKey, type SavedBatch } from "./database.ts";
import { wrapError, type HeadcountError, type Report } from "./errors.ts";
import { WriterLocks } from "./locks.ts";
import { readSnapshot, removeSnapshot, snapshotWriters, writeSnapshot } from "./snapshot.ts";

const maxAgeMillis = 7 * 24 * 60 * 60 * 1000;
/** No tab can use a record that was rejected with one of these codes, so it is deleted. */
const permanentCodes = ["too_old", "malformed"];

/** Hands records to the replica, and returns for each why it was left out, if it was. */
type Adopt = (records: Uint8Array[]) => (HeadcountError | undefined)[];

/**
 * Keeps unacked batches across reloads, and takes over those of tabs that have closed.
 *
 * Sending a batch tells the server not to wait for its writer's earlier ones, so storage must never
 * hold a batch without them. Hence one transaction runs at a time, and it saves every unsaved batch.
 */
export class Outbox {
  private readonly database = new Database();
  private readonly locks = new WriterLocks();
  /** The unacked batches that this tab is responsible for, by writer and sequence. */
  private readonly held = new Map<string, Map<number, SavedBatch>>();
  private readonly unsaved = new Set<SavedBatch>();
  private readonly obsolete = new Set<BatchKey>();
  private deleting: BatchKey[] = [];
  /** For each writer that may have a snapshot, the highest sequence in it that this tab has seen. */
  private readonly snapshotUpTo = new Map<string, number>();
  private writing: Promise<void> | undefined;
  /** Whether a batch of its own writer may have reached another tab, or may have stayed in storage. */
  private leaked = false;
  private active = false;
  private discarded = false;
  private reported = false;

  constructor(
    private readonly owner: string,
    private readonly writer: string,
    private readonly adopt: Adopt,
    private readonly report: Report,
  ) {}

  /** Takes its locks, and resolves once it has adopted the batches of closed tabs. */
  activate(): Promise<void> {
    this.active = true;
    for (const writer of new Set([this.writer, ...this.held.keys()])) void this.locks.acquire(writer, true);
    this.write();
    return this.scan();
  }

  /** Leaves its batches to other tabs, and releases the locks and the database, which would block the back/forward cache. */
  suspend(): void {
    this.saveSnapshot();
    this.leaked ||= this.held.has(this.writer) || this.mayHaveCopies();
    this.active = false;
    this.locks.releaseAll();
    this.database.close();
  }

  /** Deletes its batches and takes no more. It keeps the locks, so that no other tab adopts them meanwhile. */
  discard(): Promise<void> {
    this.discarded = this.leaked = true;
    for (const [writer, batches] of this.held) {
      for (const batch of batches.values()) this.obsolete.add(keyOf(batch));
      this.tryStorage(() => removeSnapshot(writer));
    }
    this.held.clear();
    this.unsaved.clear();
    this.write();
    return this.written();
  }

  keep(sequence: number, record: Uint8Array): void {
    if (this.discarded) return;
    const batch = { version: storageVersion, owner: this.owner, writer: this.writer, sequence, createdAt: Date.now(), record };
    this.hold(batch);
    this.unsaved.add(batch);
    this.write();
  }

  drop(writer: string, sequence: number): void {
    const batches = this.held.get(writer);
    const batch = batches?.get(sequence);
    if (!batches || !batch) return;
    batches.delete(sequence);
    this.unsaved.delete(batch);
    this.obsolete.add(keyOf(batch));
    if (batches.size === 0) {
      this.held.delete(writer);
      this.finish(writer);
    }
    this.write();
  }

  /** Resolves once the writes and deletions so far have ended. */
  async written(): Promise<void> {
    await this.writing;
  }

  /** Whether any tab could still come by a batch of this one's writer, other than those that it holds. */
  mayHaveCopies(): boolean {
    return this.leaked || !this.locks.exclusive || [...this.obsolete, ...this.deleting].some(([writer]) => writer === this.writer);
  }

  /** Writes the unsaved batches to localStorage, synchronously. Other tabs are notified even if there are none. */
  saveSnapshot(): void {
    for (const [writer, held] of this.held) {
      const batches = [...held.values()].filter((batch) => this.unsaved.has(batch));
      // Other tabs may see a snapshot even after it is removed.
      this.leaked ||= writer === this.writer && batches.length > 0;
      const whole = batches.length === held.size;
      this.noteSnapshot(writer, held.values());
      this.tryStorage(() => writeSnapshot(writer, { batches: [...batches, ...this.lateBatches(writer)], whole }));
    }
  }

  /** Adopts the batches of closed tabs, waits for the locks of open ones, and deletes expired batches. */
  async scan(): Promise<void> {
    if (!this.active) return;
    const writers = new Set<string>();
    const oldest = Date.now() - maxAgeMillis;
    this.tryStorage(() => {
      for (const writer of snapshotWriters()) {
        const { batches } = readSnapshot(writer);
        if (batches.some((batch) => batch.owner === this.owner)) writers.add(writer);
        else if (!batches.some((batch) => batch.createdAt >= oldest)) removeSnapshot(writer);
      }
    });
    for (const key of (await this.database.keys().catch((cause) => this.reportOnce(cause))) ?? []) {
      const [writer, , owner, createdAt] = key;
      if (owner === this.owner) writers.add(writer);
      else if (createdAt < oldest) this.obsolete.add(key);
    }
    this.write();
    await Promise.all([...writers].map((writer) => (this.locks.claimed(writer) ? undefined : this.claim(writer, false))));
  }

  private async claim(writer: string, wait: boolean): Promise<void> {
    if (!this.active) return;
    if (await this.locks.acquire(writer, wait)) {
      await this.takeOver(writer).catch((cause) => this.reportOnce(cause));
      if (!this.held.has(writer)) this.finish(writer);
    } else if (!wait) {
      void this.claim(writer, true);
    }
  }

  private async takeOver(writer: string): Promise<void> {
    const snapshot = readSnapshot(writer);
    const saved = await this.database.read(writer).catch((cause: unknown): SavedBatch[] => {
      if (snapshot.whole) return [];
      throw cause;
    });
    const bySequence = new Map([...snapshot.batches, ...saved].map((batch) => [batch.sequence, batch]));
    const batches = [...bySequence.values()];
    if (!this.active || this.discarded || batches.some((batch) => batch.version !== storageVersion)) return;

    const reasons = this.adopt(batches.map((batch) => batch.record));
    batches.forEach((batch, i) => {
      const reason = reasons[i];
      if (!reason) {
        this.hold(batch);
        if (!saved.includes(batch)) this.unsaved.add(batch);
      } else if (permanentCodes.includes(reason.code)) {
        this.obsolete.add(keyOf(batch));
        this.report(reason);
      }
    });
    if (reasons.every((reason) => !reason || permanentCodes.includes(reason.code))) this.noteSnapshot(writer, batches);
    this.write();
  }

  private hold(batch: SavedBatch): void {
    this.held.set(batch.writer, (this.held.get(batch.writer) ?? new Map()).set(batch.sequence, batch));
  }

  private noteSnapshot(writer: string, batches: Iterable<SavedBatch>): void {
    let highest = this.snapshotUpTo.get(writer) ?? 0;
    for (const { sequence } of batches) highest = Math.max(highest, sequence);
    this.snapshotUpTo.set(writer, highest);
  }

  /** The batches of a snapshot that this tab has not seen. A closing tab's last snapshot can arrive after its lock is released. */
  private lateBatches(writer: string): SavedBatch[] {
    const known = this.snapshotUpTo.get(writer) ?? 0;
    return readSnapshot(writer).batches.filter(({ sequence }) => sequence > known);
  }

  /** Tidies up after a writer of which this tab holds no more batches. */
  private finish(writer: string): void {
    if (writer !== this.writer) this.locks.release(writer);
    if (!this.snapshotUpTo.has(writer)) return;
    if (this.lateBatches(writer).length > 0) void this.scan();
    else this.tryStorage(() => removeSnapshot(writer));
    this.snapshotUpTo.delete(writer);
  }

  private hasWrites(): boolean {
    return this.active && this.unsaved.size + this.obsolete.size > 0;
  }

  private write(): void {
    if (this.hasWrites()) this.writing ??= this.writeAll();
  }

  private async writeAll(): Promise<void> {
    try {
      while (this.hasWrites()) {
        const added = [...this.unsaved];
        this.deleting = [...this.obsolete];
        // A deletion that fails is not tried again: the batch is sent once more, to no effect.
        this.obsolete.clear();
        await this.database.write(added, this.deleting);
        for (const batch of added) this.unsaved.delete(batch);
      }
    } catch (cause) {
      this.leaked = true;
      this.reportOnce(cause);
    }
    this.deleting = [];
    this.writing = undefined;
  }

  private tryStorage(work: () => void): void {
    try {
      work();
    } catch (cause) {
      this.reportOnce(cause);
    }
  }

  private reportOnce(cause: unknown): undefined {
    if (!this.reported) this.report(wrapError("storage_unavailable", "unsent changes may not outlive this page", cause));
    this.reported = true;
  }
}
