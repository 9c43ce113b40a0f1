import { HeadcountError, runCallback, wrapError, type Report } from "./errors.ts";
import type { Replica, ReplicaEvent } from "./replica.ts";

interface Deferred<T> {
  resolve(value: T): void;
  reject(error: HeadcountError): void;
}

interface Flush extends Deferred<void> {
  ticket: number;
  refusal: HeadcountError | undefined;
}

/** The flushes, counts and watches that wait for the server. */
export class PendingRequests {
  private readonly flushes = new Set<Flush>();
  private readonly queries = new Map<number, Deferred<number>>();
  private readonly watches = new Map<number, { key: string; listener: (count: number) => unknown }>();
  /** A refusal that came while no flush was waiting. The next flush rejects with it, however late it is called. */
  private unflushedRefusal: HeadcountError | undefined;

  constructor(
    private readonly replica: Replica,
    private readonly report: Report,
  ) {}

  flush(): Promise<void> {
    const ticket = this.replica.seal();
    const refusal = this.unflushedRefusal;
    this.unflushedRefusal = undefined;
    return new Promise((resolve, reject) => this.flushes.add({ ticket, refusal, resolve, reject }));
  }

  count(keys: string[]): Promise<number> {
    const request = this.replica.query(keys);
    return new Promise((resolve, reject) => this.queries.set(request, { resolve, reject }));
  }

  /** Returns a function that ends the watch, and says whether it was still open. */
  watch(key: string, listener: (count: number) => unknown): () => boolean {
    const request = this.replica.watch(key);
    this.watches.set(request, { key, listener });
    return () => {
      if (!this.watches.delete(request)) return false;
      this.replica.cancel(request);
      return true;
    };
  }

  refused({ ticket, key, code, message }: ReplicaEvent): void {
    const refusal = new HeadcountError(code, `the change to ${JSON.stringify(key)} was refused: ${message || code}`, { key });
    const covering = [...this.flushes].filter((flush) => flush.ticket >= ticket);
    for (const flush of covering) flush.refusal ??= refusal;
    if (covering.length === 0) this.unflushedRefusal ??= refusal;
    this.report(refusal);
  }

  counted({ request, count }: ReplicaEvent): void {
    this.queries.get(request)?.resolve(count);
    this.queries.delete(request);
    const watch = this.watches.get(request);
    if (watch) runCallback(watch.listener, count, (cause) => this.report(wrapError("callback_failed", "a watch's callback threw", cause)));
  }

  requestFailed({ request, code, message }: ReplicaEvent): void {
    this.queries.get(request)?.reject(new HeadcountError(code, message || code));
    this.queries.delete(request);
    const key = this.watches.get(request)?.key;
    this.watches.delete(request);
    if (key) this.report(new HeadcountError(code, `the watch of ${JSON.stringify(key)} was refused: ${message || code}`, { key }));
  }

  settleFlushes(): void {
    for (const flush of this.flushes) {
      if (!this.replica.acked(flush.ticket)) return;
      this.flushes.delete(flush);
      if (flush.refusal) flush.reject(flush.refusal);
      else flush.resolve();
    }
  }

  /** Rejects every flush and query, and returns the queries' ids. Watches are kept for a later resume. */
  rejectAll(error: HeadcountError): number[] {
    const requests = [...this.queries.keys()];
    for (const waiting of [...this.flushes, ...this.queries.values()]) waiting.reject(error);
    this.flushes.clear();
    this.queries.clear();
    return requests;
  }

  dropWatches(): void {
    this.watches.clear();
  }
}
