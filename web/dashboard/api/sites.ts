// Changes to a site's settings. Another tab or a script may have changed them since a screen was drawn.

import { ApiError, send, siteEndpoint } from "./client.ts";
import type { Site } from "./responses.ts";

const maxAttempts = 3;

export async function createSite(id: string, settings: Partial<Site>): Promise<void> {
  await send("PUT", siteEndpoint(id), { body: settings, headers: { "If-None-Match": "*" } });
}

/** Stores what change makes of the settings as they are now, and returns the result. It never creates the site. */
export async function editSite(id: string, change: (current: Site) => Partial<Site>, attempt: number = 1): Promise<Site> {
  const current = await send("GET", siteEndpoint(id));
  const body = change(await current.json());
  try {
    return await (await send("PUT", siteEndpoint(id), { body, headers: { "If-Match": current.headers.get("ETag") ?? "*" } })).json();
  } catch (error) {
    if (error instanceof ApiError && error.status === 412 && attempt < maxAttempts) return editSite(id, change, attempt + 1);
    throw error;
  }
}
