import type { EventSpan, Site } from "../../api/responses.ts";
import type { Range } from "../../format/dates.ts";
import type { Route } from "../../routing/route.ts";

/** The site, event and dates that every card of the Users screen shows. */
export interface Selection {
  site: Site;
  event: EventSpan;
  range: Range;
  query: Route["query"];
}
