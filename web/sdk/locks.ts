/**
 * The Web Locks that say which tab is responsible for a writer's batches.
 *
 * Where there are none, as on a plain-http origin, every lock is granted. Two tabs may then send
 * one batch, which the server applies once.
 */
export class WriterLocks {
  /** False once a lock has been granted without the browser. */
  exclusive = true;

  /** For each lock that is held or awaited, the controller that releases it. */
  private readonly claims = new Map<string, AbortController>();

  claimed(writer: string): boolean {
    return this.claims.has(writer);
  }

  /** Resolves to whether the lock is now held. With wait, it queues behind the present holder. */
  acquire(writer: string, wait: boolean): Promise<boolean> {
    const claim = new AbortController();
    const { signal } = claim;
    this.claims.set(writer, claim);
    return new Promise<boolean>((resolve, reject) => {
      navigator.locks
        .request(`headcount:${writer}`, wait ? { signal } : { ifAvailable: true }, (lock) => {
          if (!lock || signal.aborted) return resolve(false);
          resolve(true);
          return new Promise<void>((release) => signal.addEventListener("abort", () => release()));
        })
        .catch(reject);
    }).catch(() => {
      this.exclusive &&= signal.aborted;
      return !signal.aborted;
    });
  }

  release(writer: string): void {
    this.claims.get(writer)?.abort();
    this.claims.delete(writer);
  }

  releaseAll(): void {
    for (const writer of this.claims.keys()) this.release(writer);
  }
}
