// What several screens need to know of a site's visits.

import { addDays, today } from "../format/dates.ts";
import { siteEndpoint } from "./client.ts";
import { useResource } from "./hooks.ts";
import type { Site, Stats } from "./responses.ts";

/** Today, or a later day that has visits. After the time zone moves west, the latest visits are on such a day. */
export function useLastDay(site: Site): string {
  const now = today(site.timezone);
  const later = useResource<Stats>(siteEndpoint(site.id, "/stats", { from: addDays(now, 1) })).data;
  return later?.views ? later.to : now;
}
