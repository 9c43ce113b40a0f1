import { checkAmount, checkElement, checkId } from "./arguments.ts";
import type { Claims } from "./claims.ts";
import type { Bytes, Engine, Field } from "./engine.ts";
import type { Follows } from "./follows.ts";
import type { Session } from "./session.ts";

export type Element = string | Uint8Array | number | bigint;
export type Id = number | bigint;
type KeyedFields = [key: string, ...rest: Field[]];

/** A key that counts distinct elements. */
export interface Hll {
  add(...elements: Element[]): void;
  /** The estimate for what this client added. */
  localCount(): number;
  /** A copy of this client's 16,384 ranks. */
  localRegisters(): Uint8Array;
}

/** A key that holds a set of ids from 0 to 2^32 - 1. */
export interface Bitmap {
  set(...ids: Id[]): void;
  clear(...ids: Id[]): void;
  /** Sets the bit, and resolves to true for the one caller who found it clear. Offline it waits. */
  claim(id: Id): Promise<boolean>;
  /** Whether this client set the bit. */
  localGet(id: Id): boolean;
  localCount(): number;
}

export interface Counter {
  /** The amount is 1 by default, and may be negative. */
  increment(amount?: number | bigint): void;
}

/** Makes the handles of keys. They hold no state: that is all in the module. */
export class Values {
  constructor(
    private readonly engine: Engine,
    private readonly session: Session,
    private readonly follows: Follows,
    private readonly claims: Claims,
  ) {}

  hll(key: string): Hll {
    return {
      add: (...elements) => {
        const fields: KeyedFields = [key];
        for (const element of elements) fields.push(checkElement(element));
        this.write("add", fields, elements.length);
      },
      localCount: () => this.engine.call("sketchCount", [key]),
      localRegisters: () => this.engine.collect<[Bytes]>("sketchRegisters", [key])[0],
    };
  }

  bitmap(key: string): Bitmap {
    return {
      set: (...ids) => this.write("setBits", [key, packIds(ids)], 1),
      clear: (...ids) => this.write("setBits", [key, packIds(ids)], 0),
      claim: async (id) => {
        const answer = this.claims.send(key, checkId(id));
        this.follows.written(key);
        return answer.finally(() => this.session.stored());
      },
      localGet: (id) => this.engine.call("getBit", [key], checkId(id)) !== 0,
      localCount: () => this.engine.call("bitCount", [key]),
    };
  }

  counter(key: string): Counter {
    return { increment: (amount = 1) => this.write("increment", [key], checkAmount(amount)) };
  }

  private write(name: string, fields: KeyedFields, argument: number | bigint): void {
    this.session.checkOpen();
    if (this.engine.call(name, fields, argument)) this.session.wake();
    this.follows.written(fields[0]);
  }
}

function packIds(ids: unknown[]): Uint8Array {
  const packed = new Uint8Array(4 * ids.length);
  for (let i = 0; i < ids.length; i++) {
    const id = checkId(ids[i]);
    for (let byte = 0; byte < 4; byte++) packed[4 * i + byte] = id >>> (8 * byte);
  }
  return packed;
}
