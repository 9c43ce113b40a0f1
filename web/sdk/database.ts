import { Connection } from "./connection.ts";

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

/** The batches in IndexedDB. It opens on demand, also after close(). */
export class Database {
  private readonly connection = new Connection("headcount", storageVersion, ["batches"]);

  async keys(): Promise<BatchKey[]> {
    return (await this.connection.transact("readonly", (store) => store.getAllKeys())).result as BatchKey[];
  }

  async read(writer: string): Promise<SavedBatch[]> {
    const request = await this.connection.transact("readonly", (store) => store.getAll(IDBKeyRange.bound([writer], [writer, []])));
    return request.result as SavedBatch[];
  }

  /** Writes and deletes in one transaction. A deletion must outlast a power cut, since the server may then forget the batch. */
  write(added: SavedBatch[], removed: BatchKey[]): Promise<void> {
    const change = (store: IDBObjectStore): void => {
      for (const batch of added) store.put(batch, keyOf(batch));
      for (const key of removed) store.delete(key);
    };
    return this.connection.transact("readwrite", change, removed.length > 0 ? "strict" : "default");
  }

  /** Lets running transactions finish. */
  close(): void {
    this.connection.close();
  }
}
