import { Database, keyOf, storageVersion, type BatchKey, type SavedBatch } from "./database.ts";
import { named, type HeadcountError, type Report } from "./errors.ts";
import { WriterLocks } from "./locks.ts";
import { readStash, removeStash, stashedWriters, writeStash } from "./snapshot.ts";

const maxAgeMillis = 7 * 24 * 60 * 60 * 1000;
/** A record that was left out for one of these reasons is of no use to any tab. */
const hopeless = ["too_old", "malformed"];

/** Hands records to the replica, and returns for each why it was left out, if it was. */
type Adopt = (records: Uint8Array[]) => (HeadcountError | undefined)[];

/**
 * Keeps unacked batches across reloads, and takes over those of tabs that have closed.
 *
 * Sending a batch gives up on its writer's earlier ones, so storage must never hold a batch
 * without them. Hence one transaction runs at a time, and it takes all that is unsaved.
 */
export class Outbox {
  private readonly database = new Database();
  private readonly locks = new WriterLocks();
  /** The unacked batches that this tab answers for, by writer and sequence. */
  private readonly held = new Map<string, Map<number, SavedBatch>>();
  private readonly unsaved = new Set<SavedBatch>();
  private readonly obsolete = new Set<BatchKey>();
  /** For each writer that may have a stash, the highest sequence in it that this tab knows. */
  private readonly stashedUpTo = new Map<string, number>();
  private writing = false;
  private active = false;
  private complained = false;

  constructor(
    private readonly owner: string,
    private readonly writer: string,
    private readonly adopt: Adopt,
    private readonly report: Report,
  ) {}

  /** Takes its locks, and resolves once it has adopted what was there to adopt. */
  activate(): Promise<void> {
    this.active = true;
    for (const writer of new Set([this.writer, ...this.held.keys()])) void this.locks.acquire(writer, true);
    void this.write();
    return this.scan();
  }

  /** Leaves its batches to other tabs, and holds nothing that bars the back/forward cache. */
  suspend(): void {
    this.stash();
    this.active = false;
    this.locks.releaseAll();
    this.database.close();
  }

  keep(sequence: number, record: Uint8Array): void {
    const batch = { version: storageVersion, owner: this.owner, writer: this.writer, sequence, createdAt: Date.now(), record };
    this.hold(batch);
    this.unsaved.add(batch);
    void this.write();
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
    void this.write();
  }

  /** Saves the rest synchronously. Other tabs hear that batches are waiting, even if all were saved. */
  stash(): void {
    for (const [writer, held] of this.held) {
      const batches = [...held.values()].filter((batch) => this.unsaved.has(batch));
      const whole = batches.length === held.size;
      this.noteStashed(writer, held.values());
      this.attempt(() => writeStash(writer, { batches: [...batches, ...this.stashedLate(writer)], whole }));
    }
  }

  /** Adopts from closed tabs, queues behind open ones, and deletes what has expired. */
  async scan(): Promise<void> {
    if (!this.active) return;
    const writers = new Set<string>();
    const oldest = Date.now() - maxAgeMillis;
    this.attempt(() => {
      for (const writer of stashedWriters()) {
        const { batches } = readStash(writer);
        if (batches.some((batch) => batch.owner === this.owner)) writers.add(writer);
        else if (!batches.some((batch) => batch.createdAt >= oldest)) removeStash(writer);
      }
    });
    for (const key of (await this.database.keys().catch((cause) => this.complain(cause))) ?? []) {
      const [writer, , owner, createdAt] = key;
      if (owner === this.owner) writers.add(writer);
      else if (createdAt < oldest) this.obsolete.add(key);
    }
    void this.write();
    await Promise.all([...writers].map((writer) => (this.locks.claimed(writer) ? undefined : this.claim(writer, false))));
  }

  private async claim(writer: string, wait: boolean): Promise<void> {
    if (!this.active) return;
    if (await this.locks.acquire(writer, wait)) {
      await this.takeOver(writer).catch((cause) => this.complain(cause));
      if (!this.held.has(writer)) this.finish(writer);
    } else if (!wait) {
      void this.claim(writer, true);
    }
  }

  private async takeOver(writer: string): Promise<void> {
    const stash = readStash(writer);
    const saved = await this.database.read(writer).catch((cause: unknown): SavedBatch[] => {
      if (stash.whole) return [];
      throw cause;
    });
    const bySequence = new Map([...stash.batches, ...saved].map((batch) => [batch.sequence, batch]));
    const batches = [...bySequence.values()];
    if (!this.active || batches.some((batch) => batch.version !== storageVersion)) return;

    const reasons = this.adopt(batches.map((batch) => batch.record));
    batches.forEach((batch, i) => {
      const reason = reasons[i];
      if (!reason) {
        this.hold(batch);
        if (!saved.includes(batch)) this.unsaved.add(batch);
      } else if (hopeless.includes(reason.code)) {
        this.obsolete.add(keyOf(batch));
        this.report(reason);
      }
    });
    if (reasons.every((reason) => !reason || hopeless.includes(reason.code))) this.noteStashed(writer, batches);
    void this.write();
  }

  private hold(batch: SavedBatch): void {
    this.held.set(batch.writer, (this.held.get(batch.writer) ?? new Map()).set(batch.sequence, batch));
  }

  private noteStashed(writer: string, batches: Iterable<SavedBatch>): void {
    let highest = this.stashedUpTo.get(writer) ?? 0;
    for (const { sequence } of batches) highest = Math.max(highest, sequence);
    this.stashedUpTo.set(writer, highest);
  }

  /** A closing tab's last stash can reach this tab later than its lock does. */
  private stashedLate(writer: string): SavedBatch[] {
    const known = this.stashedUpTo.get(writer) ?? 0;
    return readStash(writer).batches.filter(({ sequence }) => sequence > known);
  }

  /** Tidies up after a writer of which this tab holds no more batches. */
  private finish(writer: string): void {
    if (writer !== this.writer) this.locks.release(writer);
    if (!this.stashedUpTo.has(writer)) return;
    if (this.stashedLate(writer).length > 0) void this.scan();
    else this.attempt(() => removeStash(writer));
    this.stashedUpTo.delete(writer);
  }

  private async write(): Promise<void> {
    if (this.writing) return;
    this.writing = true;
    try {
      while (this.active && this.unsaved.size + this.obsolete.size > 0) {
        const added = [...this.unsaved];
        const removed = [...this.obsolete];
        // A deletion that fails is not tried again: the batch is sent once more, to no effect.
        this.obsolete.clear();
        await this.database.write(added, removed);
        for (const batch of added) this.unsaved.delete(batch);
      }
    } catch (cause) {
      this.complain(cause);
    }
    this.writing = false;
  }

  private attempt(work: () => void): void {
    try {
      work();
    } catch (cause) {
      this.complain(cause);
    }
  }

  private complain(cause: unknown): undefined {
    if (!this.complained) this.report(named("storage_unavailable", "unsent changes may not outlive this page", cause));
    this.complained = true;
  }
}
