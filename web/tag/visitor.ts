// The one item that the tag keeps in localStorage: an identity, or an opt-out.

import type { Identity } from "./contract.ts";

const key = "headcount:visitor:1";
const off = "off";
const tokenIdleMillis = 30 * 60_000;

export const randomBytes = (size: number): number[] => [...crypto.getRandomValues(new Uint8Array(size))];

/** Gives undefined where storage throws, or holds something else. */
function read(): unknown {
  try {
    return JSON.parse(localStorage[key]);
  } catch {
    return undefined;
  }
}

/** Stores a value, or with none removes the item. Returns whether that worked. */
export function store(value?: unknown): boolean {
  try {
    if (value) localStorage.setItem(key, JSON.stringify(value));
    else localStorage.removeItem(key);
    return true;
  } catch {
    return false;
  }
}

export const optedOut = (): boolean => read() === off;

export const setOptOut = (out: boolean): boolean => (out ? store(off) : !optedOut() || store());

/** Reads the identity from storage each time, since another tab may have made it, and marks its token as in use. */
export function loadIdentity(): Identity {
  let { id, token, usedAt = 0 } = (read() ?? {}) as { id?: number[]; token?: number[]; usedAt?: number };
  if (id?.length !== 16) id = randomBytes(16);
  if (token?.length !== 8 || Math.abs(Date.now() - usedAt) > tokenIdleMillis) token = randomBytes(8);
  return store({ id, token, usedAt: Date.now() }) ? [id, token] : undefined;
}
