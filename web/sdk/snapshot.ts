// A closing page cannot wait for IndexedDB, so what it has not saved there goes to localStorage.

import { storageVersion, type SavedBatch } from "./database.ts";

export const stashPrefix = `headcount:${storageVersion}:`;
const bell = `${stashPrefix}waiting`;

export interface Stash {
  batches: SavedBatch[];
  /** Whether the writer has no other batches in IndexedDB. */
  whole: boolean;
}

type Encoded = Omit<SavedBatch, "record"> & { record: string };

export function stashedWriters(): string[] {
  return Object.keys(localStorage)
    .filter((key) => key.startsWith(stashPrefix))
    .map((key) => key.slice(stashPrefix.length));
}

/**
 * With no batches, it only wakes the other tabs. One that met an empty stash would remove it, and
 * with it the batches that a closing page had put there since: tabs see each other's writes late.
 */
export function writeStash(writer: string, { batches, whole }: Stash): void {
  if (batches.length === 0) {
    localStorage.setItem(bell, "{}");
    localStorage.removeItem(bell);
    return;
  }
  const encoded: Encoded[] = batches.map((batch) => ({
    ...batch,
    record: btoa(Array.from(batch.record, (byte) => String.fromCharCode(byte)).join("")),
  }));
  localStorage.setItem(stashPrefix + writer, JSON.stringify({ whole, batches: encoded }));
}

/** A stash that is missing, damaged or out of reach reads as empty. */
export function readStash(writer: string): Stash {
  try {
    const { batches, whole } = JSON.parse(localStorage.getItem(stashPrefix + writer) ?? "") as { batches: Encoded[]; whole: boolean };
    return {
      whole,
      batches: batches.map((batch) => ({ ...batch, record: Uint8Array.from(atob(batch.record), (character) => character.charCodeAt(0)) })),
    };
  } catch {
    return { batches: [], whole: false };
  }
}

export function removeStash(writer: string): void {
  localStorage.removeItem(stashPrefix + writer);
}
