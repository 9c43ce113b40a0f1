import type { HeadcountError } from "./errors.ts";
import type { ReplicaEvent } from "./replica.ts";

/** A part of the SDK that a session tells what happens. The tag has none, and so does not download them. */
export interface Extension {
  /** Returns true to keep a refusal from the session, which would report it. */
  handle(event: ReplicaEvent): boolean | void;
  /** The replica has run, and its events are handled. */
  ran?(): void;
  /** The replica has taken over the batches with these records. */
  adopted?(records: Uint8Array[]): void;
  /** Returns the work, if any, that a batch which has just settled must stay in storage for. It never rejects. */
  storing?(): Promise<void> | undefined;
  /** The page is hidden or closing. */
  hidden?(): void;
  /** The server has turned the client away, until resume(). */
  rejected?(error: HeadcountError): void;
  /** The client has stopped for good. */
  stopped?(error: HeadcountError): void;
}
