import { CheckIns, type CheckIn } from "./checkins.ts";
import type { Engine } from "./engine.ts";
import { HeadcountError, named } from "./errors.ts";
import { followPage } from "./lifecycle.ts";
import type { Settings } from "./options.ts";
import { Outbox } from "./outbox.ts";
import { Renewal } from "./renewal.ts";
import { Replica, type ReplicaEvent, type Visit } from "./replica.ts";
import { Answers } from "./requests.ts";
import { within } from "./timeout.ts";
import { Link } from "./transport.ts";

/** Browsers give all of a page's beacons 64 KiB, and the page may have its own to send. */
const beaconBytes = 56 * 1024;
/** Storage can hang, and must not hold up connect(). */
const adoptionMillis = 1000;
const closingMillis = 3000;

export interface Status {
  state: "connecting" | "online" | "offline" | "paused" | "failed" | "closed";
  transport: "websocket" | "post";
  /** Protocol bytes, without the framing of websockets, HTTP or TLS. */
  bytesSent: number;
  unackedBatches: number;
}

/** Runs a replica: gives it a clock, the network, storage and the page's life cycle. */
export class Session {
  private readonly replica: Replica;
  private readonly answers: Answers;
  private readonly checkIns: CheckIns;
  private readonly renewal: Renewal;
  private readonly link: Link;
  private readonly outbox: Outbox | undefined;
  private readonly lifetime = new AbortController();
  private timer: ReturnType<typeof setTimeout> | undefined;
  private woken = false;
  private reach: "connecting" | "online" | "offline" = "connecting";
  private paused = false;
  private pageLeft = false;
  private beaconedTicket = 0;
  private unackedBatches = 0;
  /** Why the server turned this client away, until resume(). */
  private rejection: HeadcountError | undefined;
  /** Why it takes no more work: close(), a crash or a change of user. */
  private ending: HeadcountError | undefined;
  private closing: Promise<void> | undefined;
  private onDrained: (() => void) | undefined;

  constructor(
    engine: Engine,
    private readonly settings: Settings,
  ) {
    const { server, site, credentials, owner, Socket, report, writer } = settings;
    const { token } = credentials;
    const replica = (this.replica = new Replica(engine, { site, token, writer, hasSockets: Socket !== undefined, persist: owner !== undefined }));
    this.answers = new Answers(replica, report);
    this.checkIns = new CheckIns(replica, settings);
    this.renewal = new Renewal(credentials, this.lifetime.signal, report, (error) => this.crash(error));
    credentials.onRenewed = () =>
      this.run(() => {
        this.link.retire();
        replica.setToken(credentials.token);
      });
    this.link = new Link(server, Socket, {
      opened: () => this.run(() => replica.opened()),
      received: (message) => this.run(() => replica.receive(message)),
      closed: () => this.run(() => replica.closed()),
    });
    if (owner !== undefined) this.outbox = new Outbox(owner, replica.writer, (records) => this.adopt(records), report);
    engine.onCrash = (error) => this.crash(error);
  }

  /** Adopts first, so that a closed tab's bit changes reach the server before this one's. */
  async start(): Promise<void> {
    followPage(
      {
        hidden: () => this.secure(),
        left: () => this.leave(),
        returned: () => this.comeBack(),
        networkBack: () => this.reconnect(),
        orphansLikely: () => void this.outbox?.scan(),
      },
      this.lifetime.signal,
    );
    if (this.outbox) await within(adoptionMillis, this.outbox.activate());
    this.run();
  }

  status(): Status {
    let state: Status["state"] = this.paused ? "paused" : this.reach;
    if (this.closing) state = "closed";
    else if (this.ending ?? this.rejection) state = "failed";
    return { state, transport: this.link.transport, bytesSent: this.link.bytesSent, unackedBatches: this.unackedBatches };
  }

  checkOpen(): void {
    if (this.ending) throw this.ending;
  }

  /** Lets the replica act once the caller's synchronous work is done. */
  wake(): void {
    if (this.woken) return;
    this.woken = true;
    queueMicrotask(() => {
      this.woken = false;
      // The page's own pagehide handlers may write after ours has run.
      if (this.pageLeft) this.secure();
      else this.run();
    });
  }

  ask<T>(request: (answers: Answers) => Promise<T>): Promise<T> {
    const obstacle = this.ending ?? this.rejection;
    if (obstacle) throw obstacle;
    this.wake();
    return request(this.answers);
  }

  checkIn(event: string, done: boolean): Promise<CheckIn> {
    return this.ask(() => this.checkIns.send(event, done));
  }

  watch(key: string, listener: (count: number) => unknown): () => void {
    this.checkOpen();
    const unwatch = this.answers.watch(key, listener);
    this.wake();
    return () => {
      if (unwatch()) this.wake();
    };
  }

  visit(visit: Visit): void {
    this.checkOpen();
    this.replica.visit(visit);
    this.wake();
  }

  here(token: Uint8Array, url: string): void {
    this.checkOpen();
    this.replica.here(token, url);
    this.wake();
  }

  pause(): void {
    this.checkOpen();
    this.paused = true;
    this.link.closeRetired();
    this.replica.pause();
    this.wake();
  }

  resume(): void {
    this.checkOpen();
    if (this.reach === "offline") this.reach = "connecting";
    if (this.rejection) this.renewal.now();
    this.paused = false;
    this.rejection = undefined;
    this.replica.resume();
    this.wake();
  }

  close(): Promise<void> {
    return (this.closing ??= this.drainAndStop());
  }

  private async drainAndStop(): Promise<void> {
    if (this.ending) return;
    const ending = (this.ending = new HeadcountError("closed", "the client is closed"));
    this.answers.dropWatches();
    const drained = new Promise<void>((resolve) => (this.onDrained = resolve));
    this.wake();
    await within(closingMillis, drained);
    if (this.unackedBatches > 0 && !this.outbox) {
      this.settings.report(new HeadcountError("closed", `closed before the server confirmed ${this.unackedBatches} of its batches`));
    }
    this.stop(ending);
  }

  private adopt(records: Uint8Array[]): (HeadcountError | undefined)[] {
    const reasons = this.replica.adopt(records);
    // Not at once: the other closed tabs' batches should join these first, to go out by age.
    setTimeout(() => this.wake(), 50);
    return reasons;
  }

  /** The one way in for background work, which must not throw into the page. */
  private run(input?: () => void): void {
    if (this.lifetime.signal.aborted) return;
    try {
      input?.();
      if (this.onDrained) this.replica.seal();
      this.act();
      for (const event of this.replica.events()) this.handle(event);
      this.answers.settleFlushes();
      this.unackedBatches = this.replica.backlog();
      if (this.unackedBatches === 0 || !this.maySend()) this.onDrained?.();
    } catch (cause) {
      this.crash(named("crashed", "the client stopped", cause));
    }
  }

  private act(): void {
    clearTimeout(this.timer);
    for (;;) {
      const action = this.replica.step();
      switch (action[0]) {
        case "dial":
        case "hangup":
          this.link[action[0]]();
          break;
        case "send":
        case "post":
          this.link[action[0]](action[1]);
          break;
        case "wait":
          if (action[1] >= 0) this.timer = setTimeout(() => this.run(), action[1]);
          return;
      }
    }
  }

  private handle(event: ReplicaEvent): void {
    switch (event.kind) {
      case "sealed":
        return this.outbox?.keep(event.sequence, event.record);
      case "settled":
        this.checkIns.settled(event);
        return this.outbox?.drop(event.writer, event.sequence);
      case "first":
        return this.checkIns.first(event);
      case "refused":
        if (!this.checkIns.refused(event)) this.answers.refused(event);
        return;
      case "counted":
      case "requestFailed":
        return this.answers[event.kind](event);
      case "online":
      case "offline":
      case "failed":
        return this.noteReach(event);
    }
  }

  private noteReach({ kind, code, message }: ReplicaEvent): void {
    const expired = code === "credentials_expired";
    this.link.closeRetired();
    this.reach = kind === "online" ? kind : "offline";
    if (kind === "online") {
      this.renewal.accepted();
    } else if (expired && this.settings.credentials.renewable) {
      this.renewal.expired();
    } else if (expired || kind === "failed") {
      this.replica.pause();
      this.renewal.rest();
      this.rejection = new HeadcountError(code, message || code);
      this.checkIns.rejectAll(this.rejection);
      for (const request of this.answers.rejectAll(this.rejection)) this.replica.cancel(request);
      this.settings.report(this.rejection);
    }
  }

  private maySend(): boolean {
    return !this.paused && !this.rejection;
  }

  private reconnect(): void {
    this.beaconedTicket = 0;
    if (this.maySend() && !this.pageLeft) this.run(() => this.replica.resume());
    void this.outbox?.scan();
  }

  /** Puts every change beyond the page's end, synchronously: in storage, and in a beacon. */
  private secure(): void {
    this.run(() => {
      const ticket = this.replica.seal();
      if (!this.maySend() || ticket === this.beaconedTicket) return;
      const message = this.replica.beacon(beaconBytes);
      if (message.length > 0 && this.link.beacon(message)) this.beaconedTicket = ticket;
    });
    this.outbox?.stash();
  }

  private leave(): void {
    this.pageLeft = true;
    this.link.closeRetired();
    this.run(() => this.replica.pause());
    this.secure();
    this.outbox?.suspend();
  }

  private comeBack(): void {
    if (!this.pageLeft) return;
    this.pageLeft = false;
    void this.outbox?.activate();
    this.reconnect();
  }

  private crash(error: HeadcountError): void {
    if (this.lifetime.signal.aborted) return;
    this.ending = error;
    this.stop(error);
    this.settings.report(error);
  }

  private stop(reason: HeadcountError): void {
    this.lifetime.abort();
    clearTimeout(this.timer);
    this.link.hangup();
    this.link.closeRetired();
    this.checkIns.rejectAll(reason);
    this.outbox?.suspend();
    this.answers.dropWatches();
    this.answers.rejectAll(reason);
    this.onDrained?.();
  }
}
