// The visits that the SDK keeps in the browser until the server has them.

import { Database } from "../sdk/database.ts";
import { readSnapshot, removeSnapshot, snapshotWriters } from "../sdk/snapshot.ts";

/** Deletes the batches of one owner. Those of a signed-in user, and of the page's own SDK clients, have others. */
export async function deleteStoredVisits(owner: string): Promise<void> {
  for (const writer of snapshotWriters()) {
    if (readSnapshot(writer).batches.some((batch) => batch.owner === owner)) removeSnapshot(writer);
  }
  const database = new Database();
  try {
    const keys = (await database.keys()).filter(([, , keyOwner]) => keyOwner === owner);
    if (keys.length > 0) await database.write([], keys);
  } finally {
    database.close();
  }
}
