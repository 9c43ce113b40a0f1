import type { Site } from "../api/responses.ts";
import type { Place } from "./route.ts";

/** What a screen under #/sites/SITE/ is given. */
export interface TabProps {
  site: Site;
  query: Place["query"];
  /** Reads the site again, after a change to its settings. */
  changed: () => void;
}
