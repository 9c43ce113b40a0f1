// A closing page cannot wait for IndexedDB, so it writes a snapshot of its unsaved batches to localStorage.

import { storageVersion, type SavedBatch } from "./database.ts";

export const snapshotPrefix = `headcount:${storageVersion}:`;
const notifyKey = `${snapshotPrefix}waiting`;

export interface Snapshot {
  batches: SavedBatch[];
  /** Whether the writer has no other batches in IndexedDB. */
  whole: boolean;
}

type Encoded = Omit<SavedBatch, "record"> & { record: string };

export function snapshotWriters(): string[] {
  return Object.keys(localStorage)
    .filter((key) => key.startsWith(snapshotPrefix))
    .map((key) => key.slice(snapshotPrefix.length));
}

/**
 * With no batches, this only fires a storage event in the other tabs, and writes no snapshot.
 * Tabs see each other's writes late. One that saw an empty snapshot would remove it, and could
 * remove with it the batches that the closing page had written there since.
 */
export function writeSnapshot(writer: string, { batches, whole }: Snapshot): void {
  if (batches.length === 0) {
    localStorage.setItem(notifyKey, "{}");
    localStorage.removeItem(notifyKey);
    return;
  }
  const encoded: Encoded[] = batches.map((batch) => ({
    ...batch,
    record: btoa(Array.from(batch.record, (byte) => String.fromCharCode(byte)).join("")),
  }));
  localStorage.setItem(snapshotPrefix + writer, JSON.stringify({ whole, batches: encoded }));
}

/** A snapshot that is missing, damaged or inaccessible reads as empty. */
export function readSnapshot(writer: string): Snapshot {
  try {
    const { batches, whole } = JSON.parse(localStorage.getItem(snapshotPrefix + writer) ?? "") as { batches: Encoded[]; whole: boolean };
    return {
      whole,
      batches: batches.map((batch) => ({ ...batch, record: Uint8Array.from(atob(batch.record), (character) => character.charCodeAt(0)) })),
    };
  } catch {
    return { batches: [], whole: false };
  }
}

export function removeSnapshot(writer: string): void {
  localStorage.removeItem(snapshotPrefix + writer);
}
