// A closing page cannot wait for IndexedDB, so what it has not saved there goes to localStorage.

import { storageVersion, type SavedBatch } from "./database.ts";

export const stashPrefix = `headcount:${storageVersion}:`;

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

export function writeStash(writer: string, { batches, whole }: Stash): void {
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
