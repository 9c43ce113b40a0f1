import type { Engine } from "./engine.ts";
import { HeadcountError, type Report } from "./errors.ts";
import { Handle, type Followed, type Source } from "./handle.ts";
import { emptyValue, View, type Value } from "./view.ts";

/** One followed key, which all of its handles share. */
export class Follower implements Source {
  readonly request: number;
  readonly view: View;
  /** Whether it has a value from storage. */
  restored = false;
  /** Whether the server has had its time to answer. */
  overdue = false;
  ready = false;

  private readonly handles = new Set<Handle>();
  /** The handles that are yet to be told the value that they start from. */
  private readonly joining = new Set<Handle>();
  private mayHaveChanged = true;
  private copy: Value | undefined;

  constructor(
    private readonly engine: Engine,
    readonly key: string,
    private readonly report: Report,
    /** Called when its last handle has closed. */
    private readonly onUnused: () => void,
  ) {
    this.request = engine.call("follow", [key]);
    this.view = new View(engine, this.request);
  }

  open(): Followed {
    const handle = new Handle(this, this.report);
    this.joining.add(handle);
    return handle.followed;
  }

  /** Tells new handles the whole value as their first change, so that a key's second handle behaves as its first. */
  admit(): void {
    if (this.joining.size === 0) return;
    this.publish();
    for (const handle of this.joining) {
      this.handles.add(handle);
      if (handle.subscribed && this.view.count !== 0) handle.notify({ set: [...this.snapshot()], cleared: [] });
      if (this.ready) handle.becomeReady();
    }
    this.joining.clear();
  }

  becomeReady(): void {
    this.ready = true;
    for (const handle of this.handles) handle.becomeReady();
  }

  noteChange(): void {
    this.mayHaveChanged = true;
  }

  publish(): void {
    if (!this.mayHaveChanged) return;
    this.mayHaveChanged = false;
    const change = this.view.takeChange([...this.handles].some((handle) => handle.subscribed));
    if (!change) return;
    this.copy = undefined;
    for (const handle of this.handles) handle.notify(change);
  }

  snapshot(): Value {
    this.publish();
    return (this.copy ??= this.view.copy());
  }

  release(handle: Handle): void {
    this.handles.delete(handle);
    this.joining.delete(handle);
    handle.end(this.snapshot(), new HeadcountError("closed", "the followed key was closed", { key: this.key }));
    if (this.handles.size + this.joining.size === 0) this.onUnused();
  }

  /** Ends every handle, and frees the follower in the module. */
  end(reason: HeadcountError, refused: boolean): void {
    let last = this.engine.running ? this.snapshot() : (this.copy ?? emptyValue());
    if (refused && !this.ready) {
      // It may be showing a stored value that the server no longer lets it see.
      if (last.count !== 0) for (const handle of this.handles) handle.notify({ set: [], cleared: [...last] });
      last = emptyValue();
    }
    for (const handle of [...this.handles, ...this.joining]) handle.end(last, reason);
    if (this.engine.running) this.engine.call("unfollow", [], this.request);
  }
}
