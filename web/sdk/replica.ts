import type { Bytes, Engine } from "./engine.ts";
import { HeadcountError } from "./errors.ts";

export type Action = ["wait", millis: number] | ["dial"] | ["send" | "post", message: Bytes] | ["hangup"];

/** core/replica's Event, which says which fields each kind sets. */
export interface ReplicaEvent {
  kind: "sealed" | "settled" | "refused" | "counted" | "requestFailed" | "online" | "offline" | "failed" | "first" | "won" | "updated" | "changed" | "deferred";
  writer: string;
  sequence: number;
  record: Bytes;
  ticket: number;
  key: string;
  request: number;
  count: number;
  code: string;
  message: string;
}

/** core/replica's Visit. */
export interface Visit {
  sequence: number;
  at: number;
  url: string;
  referrer: string;
  event: string;
  visitor: Uint8Array;
}

type EventRow = [ReplicaEvent["kind"], Bytes, number, Bytes, number, string, number, number, string, string];
const eventRowLength: EventRow["length"] = 10;

export function hex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** The sync half of core/replica, with types and a clock. */
export class Replica {
  readonly writer: string;

  constructor(
    private readonly engine: Engine,
    config: { site: string; token: string; hasSockets: boolean; persist: boolean; writer?: Uint8Array },
  ) {
    const writer = config.writer ?? crypto.getRandomValues(new Uint8Array(16));
    this.writer = hex(writer);
    engine.call("start", [writer, config.site, config.token], Number(config.hasSockets), Number(config.persist));
  }

  step(): Action {
    return this.engine.collect<Action>("step", [], Date.now());
  }

  /** The module may come from a server that is older than this script. */
  done(hangingUp: boolean): Action {
    return this.engine.has("done") ? this.engine.collect<Action>("done", [], Number(hangingUp)) : ["wait", -1];
  }

  events(): ReplicaEvent[] {
    const rows = this.engine.collect("events", []);
    return Array.from({ length: rows.length / eventRowLength }, (_, i) => {
      const row = rows.slice(i * eventRowLength, (i + 1) * eventRowLength) as EventRow;
      const [kind, writer, sequence, record, ticket, key, request, count, code, message] = row;
      return { kind, writer: hex(writer), sequence, record, ticket, key, request, count, code, message };
    });
  }

  opened(): void {
    this.engine.call("opened", [], Date.now());
  }

  receive(message: Uint8Array): void {
    this.engine.call("receive", [message], Date.now());
  }

  closed(): void {
    this.engine.call("closed", [], Date.now());
  }

  pause(): void {
    this.engine.call("pause", []);
  }

  resume(): void {
    this.engine.call("resume", []);
  }

  /** Returns a ticket that covers every change so far. */
  seal(): number {
    return this.engine.call("seal", [], Date.now());
  }

  acked(ticket: number): boolean {
    return this.engine.call("acked", [], ticket) !== 0;
  }

  backlog(): number {
    return this.engine.call("backlog", []);
  }

  /** Returns no bytes if there is nothing to send. */
  beacon(limit: number): Bytes {
    return this.engine.collect<[Bytes]>("beacon", [], Date.now(), limit)[0];
  }

  /** Returns, for each record, why it was left out, if it was. */
  adopt(records: Uint8Array[]): (HeadcountError | undefined)[] {
    const reasons = this.engine.collect<string[]>("adopt", records, Date.now(), records.length);
    return records.map((_, i) => (reasons[2 * i] ? new HeadcountError(reasons[2 * i]!, reasons[2 * i + 1]!) : undefined));
  }

  query(keys: string[]): number {
    return this.engine.call("query", keys, Date.now(), keys.length);
  }

  watch(key: string): number {
    return this.engine.call("watch", [key]);
  }

  visit({ sequence, at, url, referrer, event, visitor }: Visit): void {
    this.engine.call("visit", [url, referrer, event, visitor], Date.now(), sequence, at);
  }

  here(token: Uint8Array, url: string): void {
    this.engine.call("here", [token, url]);
  }

  /** Returns the sequence of its batch. */
  checkIn(site: string, event: string, done: boolean): number {
    return this.engine.call("checkIn", [site, event], Date.now(), Number(done));
  }

  setToken(token: string): void {
    this.engine.call("setToken", [token]);
  }

  cancel(request: number): void {
    this.engine.call("cancel", [], request);
  }
}
