import { invalid } from "./arguments.ts";
import { runCallback, wrapError, type HeadcountError, type Report } from "./errors.ts";
import type { Change, Value } from "./view.ts";

/** A key's value, kept up to date. Its functions need no `this`. */
export interface Followed extends Value {
  /** Resolves once there is a value, from the server or, offline, from storage. Rejects if the key is refused. */
  readonly ready: Promise<void>;
  /** Calls listener after each change. Returns the function that stops it. */
  subscribe(listener: (change: Change) => unknown): () => void;
  /** A copy that never changes. It is the same object until the value changes, as useSyncExternalStore needs. */
  snapshot(): Value;
  /** Stops following. The value stays as it last was. */
  close(): void;
}

/** Where an open handle reads. */
export interface Source {
  readonly view: Pick<Value, "count" | "has">;
  snapshot(): Value;
  /** Passes on the changes that no handle has been told of yet. */
  publish(): void;
  release(handle: Handle): void;
}

/** One caller's hold on a followed key: its subscribers, its ready, and its last value once it has ended. */
export class Handle {
  readonly followed: Followed;
  /** An object for each subscription, so that one function can subscribe twice. */
  private readonly subscriptions = new Set<{ listener: (change: Change) => unknown }>();
  private resolve!: () => void;
  private reject!: (error: HeadcountError) => void;

  constructor(
    private source: Source,
    private readonly report: Report,
  ) {
    const ready = new Promise<void>((...settlers) => ([this.resolve, this.reject] = settlers));
    // A refusal also goes to onError, and must not be thrown into a page that only subscribes.
    ready.catch(() => {});
    const view = (): Source["view"] => this.source.view;
    const snapshot = (): Value => this.source.snapshot();
    this.followed = {
      ready,
      get count() {
        return view().count;
      },
      get registers() {
        return snapshot().registers;
      },
      has: (id) => view().has(id),
      [Symbol.iterator]: () => snapshot()[Symbol.iterator](),
      snapshot,
      subscribe: (listener) => this.subscribe(listener),
      close: () => {
        this.subscriptions.clear();
        this.source.release(this);
      },
    };
  }

  get subscribed(): boolean {
    return this.subscriptions.size > 0;
  }

  /** Calls the present subscribers in a microtask, so that they may call the client and still hear of changes in order. */
  notify(change: Change): void {
    for (const subscription of this.subscriptions) {
      queueMicrotask(() => {
        if (!this.subscriptions.has(subscription)) return;
        runCallback(subscription.listener, change, (cause) => this.report(wrapError("callback_failed", "a subscriber threw", cause)));
      });
    }
  }

  becomeReady(): void {
    this.resolve();
  }

  /** Keeps a value for good. The reason is for a ready that is still pending. */
  end(last: Value, reason: HeadcountError): void {
    this.source = fixedSource(last);
    this.reject(reason);
  }

  private subscribe(listener: (change: Change) => unknown): () => void {
    if (typeof listener !== "function") throw invalid("subscribe takes a function", listener);
    // A subscriber's first change starts from the value that it can read now.
    this.source.publish();
    const subscription = { listener };
    this.subscriptions.add(subscription);
    return () => void this.subscriptions.delete(subscription);
  }
}

export function fixedSource(value: Value): Source {
  return { view: value, snapshot: () => value, publish() {}, release() {} };
}
