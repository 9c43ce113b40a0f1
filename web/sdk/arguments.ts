import type { Field } from "./engine.ts";
import { HeadcountError } from "./errors.ts";

const maxKeyBytes = 1024;
export const maxId = 2 ** 32 - 1;

export function invalid(expected: string, got: unknown, code = "invalid_argument"): HeadcountError {
  return new HeadcountError(code, `${expected}, not ${describe(got)}`);
}

function describe(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value);
  if (Array.isArray(value)) return "an array (spread it into arguments)";
  if (typeof value === "function") return "a function";
  return typeof value === "object" && value !== null ? "an object" : String(value);
}

export function checkKey(key: unknown): string {
  if (typeof key === "string" && key !== "" && (key.length <= maxKeyBytes / 3 || new TextEncoder().encode(key).length <= maxKeyBytes)) return key;
  throw invalid(`a key must be a string of 1 to ${maxKeyBytes} bytes`, key, "invalid_key");
}

export function checkKeys(keys: unknown[]): string[] {
  if (keys.length === 0) throw new HeadcountError("invalid_key", "name at least one key");
  return keys.map(checkKey);
}

export function checkElement(element: unknown): Field {
  if (typeof element === "string") return element;
  if (typeof element === "bigint") return String(element);
  if (typeof element === "number") {
    // A larger number has lost digits, so different ids would count as one.
    if (Math.abs(element) <= Number.MAX_SAFE_INTEGER) return String(element);
    throw invalid("a number element must be within ±(2^53 - 1), or else a bigint or a string", element);
  }
  // Unlike instanceof, this also knows an array from another frame.
  if (ArrayBuffer.isView(element) && (element as Uint8Array)[Symbol.toStringTag] === "Uint8Array") return element as Uint8Array;
  throw invalid("an element must be a string, a Uint8Array, a number or a bigint", element);
}

export function checkId(id: unknown): number {
  const expected = "an id must be an integer from 0 to 4294967295";
  if (!isInteger(id)) throw invalid(expected, id);
  if (id < 0 || id > maxId) throw invalid(expected, id, "out_of_range");
  return Number(id);
}

export function checkAmount(amount: unknown): bigint {
  const expected = "an amount must be a safe integer or a 64-bit bigint";
  if (!isInteger(amount)) throw invalid(expected, amount);
  const fits = typeof amount === "bigint" ? BigInt.asIntN(64, amount) === amount : Number.isSafeInteger(amount);
  if (!fits) throw invalid(expected, amount, "out_of_range");
  return BigInt(amount);
}

function isInteger(value: unknown): value is number | bigint {
  return typeof value === "bigint" || Number.isInteger(value);
}
