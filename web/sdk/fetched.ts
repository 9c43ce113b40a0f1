import { checkId, maxId } from "./arguments.ts";
import type { Bytes, Engine } from "./engine.ts";
import { HeadcountError } from "./errors.ts";
import { request } from "./http.ts";
import type { Settings } from "./options.ts";

export interface FetchedSketch {
  count: number;
  /** The 16,384 ranks. */
  registers: Uint8Array;
  /** In the delta encoding. */
  bytes: Uint8Array;
}

/** Iterates over its ids in ascending order. */
export interface FetchedBitmap extends Iterable<number> {
  count: number;
  has(id: number | bigint): boolean;
  /** In the Roaring portable format. */
  bytes: Uint8Array;
}

const idsPerCall = 4096;
let lastHandle = 0;

/** Frees a bitmap in the module once nothing in JavaScript can reach it. */
const finalizers = new FinalizationRegistry<{ engine: Engine; handle: number }>(({ engine, handle }) => {
  try {
    engine.call("releaseFetched", [], handle);
  } catch {
    // The instance has crashed, and its memory is gone already.
  }
});

export async function fetchSketch(engine: Engine, settings: Settings, keys: string[]): Promise<FetchedSketch> {
  const bytes = await download(settings, "sketch", keys);
  const [count, registers] = engine.collect<[number, Bytes]>("parseSketch", [bytes]);
  return { count, registers, bytes };
}

export async function fetchBitmap(engine: Engine, settings: Settings, key: string): Promise<FetchedBitmap> {
  const bytes = await download(settings, "bitmap", [key]);
  // Both methods close over this object, so it lives as long as either of them or an iterator.
  const held = { handle: ++lastHandle };
  const count = engine.call("parseBitmap", [bytes], held.handle);
  finalizers.register(held, { engine, handle: held.handle });
  return {
    count,
    bytes,
    has: (id) => engine.call("fetchedHas", [], held.handle, checkId(id)) !== 0,
    *[Symbol.iterator]() {
      for (let from = 0; from <= maxId; ) {
        const ids = engine.collect<number[]>("fetchedIDs", [], held.handle, from, idsPerCall);
        yield* ids;
        from = (ids.at(-1) ?? maxId) + 1;
      }
    },
  };
}

async function download(settings: Settings, route: string, keys: string[]): Promise<Uint8Array> {
  if (!settings.credentials.token) throw new HeadcountError("unauthorized", `fetching a whole ${route} needs a token`);
  const query = new URLSearchParams(keys.map((key) => ["key", key]));
  // The server can check a user's JWT only against its site.
  if (settings.site) query.set("site", settings.site);
  return request(settings, "GET", `${route}?${query}`);
}
