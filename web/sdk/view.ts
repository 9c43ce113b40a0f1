import { checkId } from "./arguments.ts";
import type { Bytes, Engine } from "./engine.ts";

/** A bitmap, an HLL or a counter. It iterates over a bitmap's ids in ascending order. */
export interface Value extends Iterable<number> {
  /** The number of bits that are set, an HLL's estimate, or a counter's amount. It is 0 for a missing key. */
  readonly count: number;
  has(id: number | bigint): boolean;
  /** An HLL's 16,384 ranks. They are zeros for a missing key, and undefined for a bitmap or a counter. */
  readonly registers: Uint8Array | undefined;
}

/** The ids that a bitmap gained and lost, in ascending order. Both are empty for an HLL or a counter. */
export interface Change {
  readonly set: readonly number[];
  readonly cleared: readonly number[];
}

/** What a follower in the module shows: the server's value, with this client's own changes on top. */
export class View {
  constructor(
    private readonly engine: Engine,
    private readonly request: number,
  ) {}

  get count(): number {
    return this.engine.call("viewCount", [], this.request);
  }

  has(id: number | bigint): boolean {
    return this.engine.call("viewHas", [], this.request, checkId(id)) !== 0;
  }

  copy(): Value {
    const [registers] = this.engine.collect<Bytes[]>("viewRegisters", [], this.request);
    return fixedValue(this.count, joinIds(this.engine.collect<Bytes[]>("viewIDs", [], this.request)), registers);
  }

  /** Returns what has changed since the last call, if anything has. */
  takeChange(withIds: boolean): Change | undefined {
    const results = this.engine.collect<[number, ...Bytes[]] | []>("viewChanges", [], this.request, Number(withIds));
    if (results.length === 0) return undefined;
    const [setCount, ...pieces] = results;
    const ids = joinIds(pieces);
    return { set: toArray(ids.subarray(0, setCount)), cleared: toArray(ids.subarray(setCount)) };
  }
}

export function emptyValue(): Value {
  return fixedValue(0, new Uint32Array(), new Uint8Array(16_384));
}

function fixedValue(count: number, ids: Uint32Array, registers: Uint8Array | undefined): Value {
  return { count, registers, has: (id) => includes(ids, checkId(id)), [Symbol.iterator]: () => ids.values() };
}

function includes(sorted: Uint32Array, id: number): boolean {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (sorted[middle]! < id) low = middle + 1;
    else high = middle;
  }
  return sorted[low] === id;
}

function joinIds(pieces: Bytes[]): Uint32Array {
  const ids = new Uint32Array(pieces.reduce((size, piece) => size + piece.length, 0) / 4);
  let next = 0;
  for (const piece of pieces) {
    const numbers = new DataView(piece.buffer);
    for (let at = 0; at < piece.length; at += 4) ids[next++] = numbers.getUint32(at, true);
  }
  return ids;
}

/** Array.from would go through an iterator, a call for each id. */
function toArray(ids: Uint32Array): number[] {
  const array: number[] = [];
  for (let i = 0; i < ids.length; i++) array.push(ids[i]!);
  return array;
}
