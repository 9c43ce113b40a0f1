import type { Site } from "../api/responses.ts";
import type { Route } from "./route.ts";

/** What a screen under #/sites/SITE/ is given. */
export interface TabProps {
  site: Site;
  query: Route["query"];
  /** Reloads the site, after a change to its settings. */
  changed: () => void;
}
