import { checkKey, checkKeys, invalid } from "./arguments.ts";
import type { CheckIn } from "./checkins.ts";
import { Claims } from "./claims.ts";
import { Engine } from "./engine.ts";
import { moduleTooOld } from "./errors.ts";
import { fetchBitmap, fetchSketch, type FetchedBitmap, type FetchedSketch } from "./fetched.ts";
import { Follows } from "./follows.ts";
import type { Followed } from "./handle.ts";
import { loadModule } from "./load.ts";
import { readOptions, type Claim, type Options } from "./options.ts";
import { Session, type Status } from "./session.ts";
import { StoredValues } from "./stored-values.ts";
import { checkEvent, fetchCalendar, type Calendar } from "./user.ts";
import { ValueStore } from "./value-store.ts";
import { Values, type Bitmap, type Counter, type Element, type Hll, type Id } from "./values.ts";
import type { Change, Value } from "./view.ts";

export { HeadcountError } from "./errors.ts";
export type { Bitmap, Calendar, Change, CheckIn, Claim, Counter, Element, FetchedBitmap, FetchedSketch, Followed, Hll, Id, Options, Status, Value };

export interface Client {
  hll(key: string): Hll;
  bitmap(key: string): Bitmap;
  counter(key: string): Counter;
  /** Frees a key's local values. Its changes are still sent. */
  forget(key: string): void;
  /** Resolves once every change so far is stored. Rejects if one since the last flush was refused. */
  flush(): Promise<void>;
  /** The server's count, with this client's changes in it. Several HLL keys give their union. */
  count(...keys: string[]): Promise<number>;
  /** Calls listener with the server's count now and as it changes. Returns the function that stops it. */
  watch(key: string, listener: (count: number) => unknown): () => void;
  /** Keeps a copy of a key's value up to date, with this client's own changes on top. */
  follow(key: string): Followed;
  /** The server's sketch of a key, or of the union of several. Needs a token. */
  fetchSketch(...keys: string[]): Promise<FetchedSketch>;
  /** The server's bitmap of a key. Needs a token. */
  fetchBitmap(key: string): Promise<FetchedBitmap>;
  /** Records the signed-in user's event, "check-in" by default. Resolves once it is stored. */
  checkIn(event?: string): Promise<CheckIn>;
  /** Undoes today's check-in, on a site that allows it. */
  undoCheckIn(event?: string): Promise<void>;
  /** Whether the user is checked in, going by this client's own calls. It makes no request. */
  localCheckedIn(event?: string): boolean;
  /** The user's days and streaks, from the server. */
  calendar(event?: string): Promise<Calendar>;
  status(): Status;
  /** Disconnects, and queues changes until resume(). */
  pause(): void;
  resume(): void;
  /** For signing out: deletes the values that the browser stores for this caller, and stores no more. */
  clearStorage(): Promise<void>;
  /** Gives unsent changes a few seconds, and then stops for good. Never rejects. */
  close(): Promise<void>;
}

/** Resolves once the module runs, whether or not the server can be reached. */
export async function connect(options: Options): Promise<Client> {
  const settings = await readOptions(options);
  const engine = await Engine.start(await loadModule(settings.server));
  const session = new Session(engine, settings);
  const { owner, report } = settings;
  const { keep = false } = options;
  const store = owner === undefined ? undefined : new ValueStore(owner, report);
  const stored = store && engine.has("patchRecord") ? new StoredValues(engine, store, session.writer, keep) : undefined;
  const follows = new Follows(engine, session, stored, report);
  const claims = new Claims(engine, session, options.onClaim, report);
  const values = new Values(engine, session, follows, claims);
  // Storage comes last, so that followers can save their values before it closes.
  session.extensions.push(follows, claims, ...(stored ? [stored] : []));
  if (keep && stored) await stored.restoreLocal();
  else if (keep && store) report(moduleTooOld("keep"));
  await session.start();
  return {
    hll: (key) => values.hll(checkKey(key)),
    bitmap: (key) => values.bitmap(checkKey(key)),
    counter: (key) => values.counter(checkKey(key)),
    forget(key) {
      engine.call("forget", [checkKey(key)]);
      if (!keep || !stored) return;
      // Unsealed changes would store the value anew.
      session.seal();
      stored.remove("local", key);
    },
    flush: async () => session.request((requests) => requests.flush()).finally(() => session.stored()),
    count: async (...keys) => session.request((requests) => requests.count(checkKeys(keys))),
    watch(key, listener) {
      if (typeof listener !== "function") throw invalid("watch takes a key and a function", listener);
      return session.watch(checkKey(key), listener);
    },
    follow: (key) => follows.follow(checkKey(key)),
    fetchSketch: async (...keys) => fetchSketch(engine, settings, checkKeys(keys)),
    fetchBitmap: async (key) => fetchBitmap(engine, settings, checkKey(key)),
    checkIn: async (event) => session.checkIn(checkEvent(settings, event), true),
    undoCheckIn: async (event) => void (await session.checkIn(checkEvent(settings, event), false)),
    localCheckedIn: (event) => engine.call("checkedIn", [settings.site, checkEvent(settings, event)]) !== 0,
    calendar: async (event) => fetchCalendar(settings, checkEvent(settings, event)),
    status: () => session.status(),
    pause: () => session.pause(),
    resume: () => session.resume(),
    clearStorage: async () => store?.clear(),
    close: () => session.close(),
  };
}
