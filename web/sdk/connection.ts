/** A connection to an IndexedDB database. It opens on demand, also after close(). */
export class Connection {
  private opened: Promise<IDBDatabase> | undefined;

  constructor(
    private readonly name: string,
    private readonly version: number,
    private readonly storeNames: string[],
  ) {}

  /** Lets running transactions finish. */
  close(): void {
    this.opened?.then((database) => database.close()).catch(() => {});
    this.opened = undefined;
  }

  /** Gives work the stores, in the order of their names. Transactions start in the order of the calls. */
  async transact<T>(mode: IDBTransactionMode, work: (...stores: IDBObjectStore[]) => T, durability: IDBTransactionDurability = "default"): Promise<T> {
    try {
      const transaction = (await (this.opened ??= this.open())).transaction(this.storeNames, mode, { durability });
      return await new Promise((resolve, reject) => {
        transaction.addEventListener("abort", () => reject(transaction.error));
        const result = work(...this.storeNames.map((name) => transaction.objectStore(name)));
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
      const request = indexedDB.open(this.name, this.version);
      request.addEventListener("upgradeneeded", () => this.storeNames.forEach((name) => request.result.createObjectStore(name)));
      request.addEventListener("error", () => reject(request.error));
      request.addEventListener("success", () => {
        request.result.addEventListener("versionchange", () => this.close());
        resolve(request.result);
      });
    });
  }
}
