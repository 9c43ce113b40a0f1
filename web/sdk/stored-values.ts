import type { Bytes, Engine } from "./engine.ts";
import type { HeadcountError } from "./errors.ts";
import type { Extension } from "./extension.ts";
import { hex, type ReplicaEvent } from "./replica.ts";
import { waitAtMost } from "./timeout.ts";
import type { Edit, SavedValue, ValueKind } from "./value-database.ts";
import type { ValueStore } from "./value-store.ts";

const restoreMillis = 1000;
/** Spaces out the saving of others' changes to a value, so that a large and busy one writes 250 kB a second at most. */
const savedBytesPerMilli = 250;

interface Batch {
  record: Uint8Array;
  /** When this client sealed or adopted it. */
  since: number;
}

interface Attached {
  request: number;
  unsaved: boolean;
  saveAt: number;
  timer?: ReturnType<typeof setTimeout> | undefined;
}

/**
 * Decides what to store of followed and local values, and when.
 *
 * A batch stays in storage until the stored values have its changes. So after a reload each of the
 * client's writes is in one or the other, also if its key was not followed when it was made.
 */
export class StoredValues implements Extension {
  private readonly attached = new Map<string, Attached>();
  /** The unacked batches, by writer and sequence. */
  private readonly unacked = new Map<string, Batch>();
  private newBatches: Batch[] = [];
  private ackedBatches: Batch[] = [];

  constructor(
    private readonly engine: Engine,
    private readonly store: ValueStore,
    private readonly writer: string,
    /** Whether local values are stored too. */
    private readonly keep: boolean,
  ) {}

  /** Belongs before any write, whose clearing of bits it would undo. So values that come late are left out. */
  async restoreLocal(): Promise<void> {
    let values: [string, SavedValue][] | undefined;
    await waitAtMost(restoreMillis, this.store.readAll("local").then((all) => void (values = all)));
    if (!values) this.store.reportOnce("no answer in time");
    for (const [key, { record }] of values ?? []) this.tryRecord("local", key, () => this.engine.call("restoreLocal", [key, record]));
  }

  /** Starts to store a follower's value, and resolves to whether it was given a stored one. */
  async attach(key: string, request: number): Promise<boolean> {
    const attached: Attached = { request, unsaved: false, saveAt: 0 };
    this.attached.set(key, attached);
    const saved = await this.store.read("followed", key);
    if (!saved || this.attached.get(key) !== attached) return false;
    const restored = this.tryRecord("followed", key, () => {
      this.engine.call("restoreFollow", [saved.record], request);
      return true;
    });
    return restored ?? false;
  }

  detach(key: string): void {
    this.save(key);
    this.attached.delete(key);
  }

  remove(kind: ValueKind, key: string): void {
    this.store.remove(kind, key);
  }

  handle({ kind, key, writer, sequence, record }: ReplicaEvent): void {
    const id = `${writer}:${sequence}`;
    if (kind === "sealed") {
      this.hold(id, record);
    } else if (kind === "settled") {
      const batch = this.unacked.get(id);
      this.unacked.delete(id);
      if (batch && this.store.inUse) this.ackedBatches.push(batch);
    } else if (kind === "updated") {
      const attached = this.attached.get(key);
      if (attached) attached.unsaved = true;
    } else if (kind === "refused") {
      // Only a follower knows which of a batch's changes to the key were made.
      const attached = this.attached.get(key);
      if (attached && this.recordOf(attached).length > 0) attached.unsaved = true;
      else this.store.remove("followed", key);
    }
  }

  adopted(records: Uint8Array[]): void {
    // core/replica/record.go has the layout.
    for (const record of records) this.hold(`${hex(record.subarray(1, 17))}:${new DataView(record.buffer, record.byteOffset).getBigUint64(17, true)}`, record);
  }

  storing(): Promise<void> | undefined {
    // By the microtask, ran() has started the writes.
    return this.ackedBatches.length > 0 ? Promise.resolve().then(() => this.store.idle()) : undefined;
  }

  ran(): void {
    if (this.newBatches.length > 0) this.patch("local", this.byKey(this.newBatches.splice(0)));
    if (this.ackedBatches.length > 0) {
      const changes = this.byKey(this.ackedBatches.splice(0));
      for (const key of changes.keys()) if (this.save(key)) changes.delete(key);
      this.patch("followed", changes);
    }
    for (const [key, attached] of this.attached) {
      if (!attached.unsaved) continue;
      const wait = attached.saveAt - performance.now();
      if (wait <= 0) this.save(key);
      else attached.timer ??= setTimeout(() => this.save(key), wait);
    }
  }

  hidden(): void {
    for (const key of this.attached.keys()) this.save(key);
  }

  stopped(): void {
    this.store.close();
  }

  private hold(id: string, record: Uint8Array): void {
    const batch = { record, since: Date.now() };
    this.unacked.set(id, batch);
    if (this.keep) this.newBatches.push(batch);
  }

  /** Stores a follower's value if that has changed, and returns whether it did. */
  private save(key: string): boolean {
    const attached = this.attached.get(key);
    if (!attached?.unsaved) return false;
    clearTimeout(attached.timer);
    attached.timer = undefined;
    attached.unsaved = false;
    const record = this.recordOf(attached);
    if (record.length === 0) return false;
    attached.saveAt = performance.now() + record.length / savedBytesPerMilli;
    this.store.put("followed", key, { record, source: { writer: this.writer, at: Date.now() } });
    return true;
  }

  private recordOf({ request }: Attached): Uint8Array {
    return this.engine.running ? this.engine.collect<[Bytes]>("followRecord", [], request)[0] : new Uint8Array();
  }

  /** Leaves out check-ins, whose bit belongs to one day. */
  private byKey(batches: Batch[]): Map<string, Batch[]> {
    const changes = new Map<string, Batch[]>();
    for (const batch of batches) {
      for (const key of new Set(this.engine.collect<string[]>("changedKeys", [batch.record]))) {
        if (key.startsWith("hc:")) continue;
        if (!changes.has(key)) changes.set(key, []);
        changes.get(key)!.push(batch);
      }
    }
    return changes;
  }

  private patch(kind: ValueKind, changes: Map<string, Batch[]>): void {
    const edits = new Map<string, Edit>();
    for (const [key, batches] of changes) edits.set(key, (saved) => this.patched(kind, key, saved, batches));
    const bytes = [...new Set([...changes.values()].flat())].reduce((sum, { record }) => sum + record.length, 0);
    this.store.edit(kind, edits, bytes);
  }

  private patched(kind: ValueKind, key: string, saved: SavedValue | undefined, batches: Batch[]): SavedValue | undefined {
    if (kind === "followed" && !saved) return undefined;
    // A tab that has heard from the server since is following the key, and stores the increments itself.
    const increments = saved?.source !== undefined && (saved.source.writer === this.writer || saved.source.at < batches[0]!.since);
    const fields = [key, saved?.record ?? "", ...batches.map((batch) => batch.record)];
    const record = this.tryRecord(kind, key, () => this.engine.collect<[Bytes]>("patchRecord", fields, batches.length, Number(increments))[0]);
    return record?.length ? { ...saved, record } : undefined;
  }

  /** Deletes a damaged record. One from a later version is left for that version. */
  private tryRecord<T>(kind: ValueKind, key: string, use: () => T): T | undefined {
    try {
      return use();
    } catch (error) {
      if ((error as HeadcountError).code !== "unsupported" && this.engine.running) this.store.remove(kind, key);
      return undefined;
    }
  }
}
