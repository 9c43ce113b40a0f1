export const storageVersion = 1;

/** An unacked batch as it is stored. */
export interface SavedBatch {
  version: number;
  /** Whose credentials it must be sent with. */
  owner: string;
  writer: string;
  sequence: number;
  /** Unix milliseconds. */
  createdAt: number;
  /** The replica's own encoding of it, with a checksum. */
  record: Uint8Array;
}

/** Holds all that a scan needs to know of a batch, so that it reads no records. */
export type BatchKey = [writer: string, sequence: number, owner: string, createdAt: number];

export function keyOf(batch: SavedBatch): BatchKey {
  return [batch.writer, batch.sequence, batch.owner, batch.createdAt];
}

const storeName = "batches";

/** The batches in IndexedDB. It opens on demand, also after close(). */
export class Database {
  private opened: Promise<IDBDatabase> | undefined;

  async keys(): Promise<BatchKey[]> {
    return (await this.transact("readonly", (store) => store.getAllKeys())).result as BatchKey[];
  }

  async read(writer: string): Promise<SavedBatch[]> {
    const request = await this.transact("readonly", (store) => store.getAll(IDBKeyRange.bound([writer], [writer, []])));
    return request.result as SavedBatch[];
  }

  /** Writes and deletes in one transaction. A deletion must outlast a power cut, since the server may then forget the batch. */
  write(added: SavedBatch[], removed: BatchKey[]): Promise<void> {
    const change = (store: IDBObjectStore): void => {
      for (const batch of added) store.put(batch, keyOf(batch));
      for (const key of removed) store.delete(key);
    };
    return this.transact("readwrite", change, removed.length > 0 ? "strict" : "default");
  }

  /** Lets running transactions finish. */
  close(): void {
    this.opened?.then((database) => database.close()).catch(() => {});
    this.opened = undefined;
  }

  private async transact<T>(mode: IDBTransactionMode, work: (store: IDBObjectStore) => T, durability: IDBTransactionDurability = "default"): Promise<T> {
    try {
      const transaction = (await (this.opened ??= this.open())).transaction(storeName, mode, { durability });
      return await new Promise((resolve, reject) => {
        transaction.addEventListener("abort", () => reject(transaction.error));
        const result = work(transaction.objectStore(storeName));
        transaction.addEventListener("complete", () => resolve(result));
      });
    } catch (cause) {
      // The browser may have dropped the connection, as when site data is cleared.
      this.close();
      throw cause;
    }
  }

  private open(): Promise<IDBDatabase> {
    return new Promise((resolve, reject) => {
      const request = indexedDB.open("headcount", storageVersion);
      request.addEventListener("upgradeneeded", () => request.result.createObjectStore(storeName));
      request.addEventListener("error", () => reject(request.error));
      request.addEventListener("success", () => {
        request.result.addEventListener("versionchange", () => this.close());
        resolve(request.result);
      });
    });
  }
}
