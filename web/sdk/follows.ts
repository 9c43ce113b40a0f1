import type { Engine } from "./engine.ts";
import { HeadcountError, moduleTooOld, type Report } from "./errors.ts";
import type { Extension } from "./extension.ts";
import { Follower } from "./follower.ts";
import { fixedSource, Handle, type Followed } from "./handle.ts";
import type { ReplicaEvent } from "./replica.ts";
import type { Session } from "./session.ts";
import type { StoredValues } from "./stored-values.ts";
import { emptyValue } from "./view.ts";

/** How long storage has to give a value, which spares downloading it again. */
const storageMillis = 1000;
/** How long ready then waits for the server, before it settles for the stored value. */
const serverMillis = 2000;

/** A client's followed keys: starts and ends them, and decides when each is ready. */
export class Follows implements Extension {
  private readonly followers = new Map<string, Follower>();
  /** Failed connections in a row. One may only mean that websockets are blocked, or that a token has expired. */
  private failures = 0;

  constructor(
    private readonly engine: Engine,
    private readonly session: Session,
    private readonly stored: StoredValues | undefined,
    private readonly report: Report,
  ) {}

  follow(key: string): Followed {
    this.session.checkOpen();
    if (!this.engine.has("follow")) {
      const error = moduleTooOld("follow", key);
      this.report(error);
      return this.failedHandle(error);
    }
    if (this.session.rejection) return this.failedHandle(this.session.rejection);
    const followed = (this.followers.get(key) ?? this.start(key)).open();
    this.session.wake();
    return followed;
  }

  /** Shows one of the client's own writes without waiting for its batch. */
  written(key: string): void {
    const follower = this.followers.get(key);
    if (!follower) return;
    follower.noteChange();
    this.session.wake();
  }

  handle({ kind, key, request, code, message }: ReplicaEvent): void {
    if (kind === "online") this.failures = 0;
    else if (kind === "offline") this.failures++;
    else if (kind === "changed") this.followers.get(key)?.noteChange();
    else if (kind === "deferred") this.report(new HeadcountError(code, `following ${JSON.stringify(key)} has to wait: ${message || code}`, { key }));
    if (kind !== "requestFailed") return;
    const follower = [...this.followers.values()].find((candidate) => candidate.request === request);
    if (!follower) return;
    const refusal = new HeadcountError(code, `following ${JSON.stringify(follower.key)} was refused: ${message || code}`, { key: follower.key });
    this.end(follower, refusal, true);
    this.stored?.remove("followed", follower.key);
    this.report(refusal);
  }

  ran(): void {
    for (const follower of this.followers.values()) {
      follower.publish();
      follower.admit();
      if (!follower.ready && this.isReady(follower)) follower.becomeReady();
    }
  }

  adopted(): void {
    for (const follower of this.followers.values()) follower.noteChange();
  }

  /** Those that are ready go on after resume(), as watches do. */
  rejected(error: HeadcountError): void {
    for (const follower of this.followers.values()) if (!follower.ready) this.end(follower, error, true);
  }

  stopped(error: HeadcountError): void {
    for (const follower of this.followers.values()) this.end(follower, error, false);
  }

  private start(key: string): Follower {
    const follower: Follower = new Follower(this.engine, key, this.report, () => {
      this.end(follower, new HeadcountError("closed", "the followed key was closed", { key }), false);
      this.session.wake();
    });
    this.followers.set(key, follower);
    // A failure here is a crash, which the session reports.
    if (this.stored) this.restore(follower, this.stored).catch(() => {});
    return follower;
  }

  private async restore(follower: Follower, stored: StoredValues): Promise<void> {
    this.engine.call("delayFollow", [], follower.request, Date.now(), storageMillis);
    follower.restored = await stored.attach(follower.key, follower.request);
    if (this.followers.get(follower.key) !== follower) return;
    this.engine.call("delayFollow", [], follower.request, Date.now(), 0);
    this.written(follower.key);
    if (!follower.restored) return;
    setTimeout(() => {
      follower.overdue = true;
      if (!follower.ready) this.session.wake();
    }, serverMillis);
  }

  private isReady({ request, restored, overdue }: Follower): boolean {
    if (this.engine.call("followConfirmed", [], request)) return true;
    return restored && (overdue || this.failures > 1 || !navigator.onLine || this.session.status().state === "paused");
  }

  private end(follower: Follower, reason: HeadcountError, refused: boolean): void {
    this.followers.delete(follower.key);
    this.stored?.detach(follower.key);
    follower.end(reason, refused);
  }

  private failedHandle(error: HeadcountError): Followed {
    const nothing = emptyValue();
    const handle = new Handle(fixedSource(nothing), this.report);
    handle.end(nothing, error);
    return handle.followed;
  }
}
