import { Connection } from "./connection.ts";

/** Limits on all of an origin's stored values, whoever owns them. */
const maxValues = 1000;
export const maxStoredBytes = 32 * 1024 * 1024;
/** Only a local bitmap can pass this. Storing it would push out many others. */
const maxValueBytes = 4 * 1024 * 1024;

export type ValueKind = "followed" | "local";
type ValueId = [owner: string, kind: ValueKind, key: string];

export interface SavedValue {
  /** The replica's own encoding, with a checksum. */
  record: Uint8Array;
  /** For a followed value, the writer that last had it from the server, and when. */
  source?: { writer: string; at: number };
}

/** What eviction needs to know of a value, so that it reads no records. */
interface Usage {
  id: ValueId;
  bytes: number;
  usedAt: number;
}

/** Returns a value's successor, or undefined to leave it as it is. */
export type Edit = (saved: SavedValue | undefined) => SavedValue | undefined;

/**
 * One owner's values in IndexedDB. They have a database of their own, since raising the version of the
 * batches' database would lock out older scripts.
 */
export class ValueDatabase {
  private readonly connection = new Connection("headcount-values", 1, ["values", "usage"]);

  constructor(private readonly owner: string) {}

  /** Reading a value counts as using it. */
  async read(kind: ValueKind, key: string): Promise<SavedValue | undefined> {
    const id: ValueId = [this.owner, kind, key];
    const request = await this.connection.transact("readwrite", (values, usage) =>
      onResult<SavedValue | undefined>(values.get(id), (saved) => saved && usage.put(usageOf(id, saved), id)),
    );
    return request.result;
  }

  async readAll(kind: ValueKind): Promise<[key: string, saved: SavedValue][]> {
    const range = startingWith(this.owner, kind);
    const [ids, all] = await this.connection.transact("readonly", (values) => [values.getAllKeys(range), values.getAll(range)] as const);
    return (ids.result as ValueId[]).map(([, , key], i) => [key, all.result[i] as SavedValue]);
  }

  put(kind: ValueKind, key: string, saved: SavedValue): Promise<void> {
    return this.connection.transact("readwrite", (values, usage) => {
      write(values, usage, [this.owner, kind, key], saved);
      evict(values, usage);
    });
  }

  /** Reads and writes in one transaction, so that tabs do not erase each other's edits. */
  edit(kind: ValueKind, edits: Map<string, Edit>): Promise<void> {
    return this.connection.transact("readwrite", (values, usage) => {
      let left = edits.size;
      let wrote = false;
      for (const [key, edit] of edits) {
        const id: ValueId = [this.owner, kind, key];
        onResult<SavedValue | undefined>(values.get(id), (saved) => {
          const edited = edit(saved);
          if (edited) write(values, usage, id, edited);
          wrote ||= edited !== undefined;
          if (--left === 0 && wrote) evict(values, usage);
        });
      }
    });
  }

  remove(kind: ValueKind, key: string): Promise<void> {
    return this.delete([this.owner, kind, key]);
  }

  clear(): Promise<void> {
    return this.delete(startingWith(this.owner));
  }

  close(): void {
    this.connection.close();
  }

  private delete(which: ValueId | IDBKeyRange): Promise<void> {
    return this.connection.transact("readwrite", (...stores) => stores.forEach((store) => store.delete(which)), "strict");
  }
}

function startingWith(...parts: string[]): IDBKeyRange {
  return IDBKeyRange.bound(parts, [...parts, []]);
}

function usageOf(id: ValueId, { record }: SavedValue): Usage {
  return { id, bytes: record.length, usedAt: Date.now() };
}

/** Aborts the transaction if use throws, which would otherwise throw into the page. */
function onResult<T>(request: IDBRequest<T>, use: (result: T) => unknown): IDBRequest<T> {
  request.addEventListener("success", () => {
    try {
      use(request.result);
    } catch {
      request.transaction?.abort();
    }
  });
  return request;
}

function write(values: IDBObjectStore, usage: IDBObjectStore, id: ValueId, saved: SavedValue): void {
  if (saved.record.length > maxValueBytes) {
    values.delete(id);
    usage.delete(id);
  } else {
    values.put(saved, id);
    usage.put(usageOf(id, saved), id);
  }
}

/** Keeps the most recently used values that fit the limits. */
function evict(values: IDBObjectStore, usage: IDBObjectStore): void {
  onResult<Usage[]>(usage.getAll(), (all) => {
    let total = 0;
    all.sort((a, b) => b.usedAt - a.usedAt);
    all.forEach(({ id, bytes }, rank) => {
      total += bytes;
      if (rank < maxValues && total <= maxStoredBytes) return;
      values.delete(id);
      usage.delete(id);
    });
  });
}
