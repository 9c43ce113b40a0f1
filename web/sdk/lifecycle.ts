import { stashPrefix } from "./snapshot.ts";

interface Lifecycle {
  /** The page may be ended from here on with no further event. */
  hidden(): void;
  /** The page is closing, or going into the back/forward cache. */
  left(): void;
  returned(): void;
  networkBack(): void;
  /** Another tab may have left batches behind. */
  orphansLikely(): void;
}

/** Follows the page until signal aborts. Outside a page it does nothing. */
export function followPage(on: Lifecycle, signal: AbortSignal): void {
  if (typeof document === "undefined") return;
  document.addEventListener("visibilitychange", () => (document.visibilityState === "hidden" ? on.hidden() : on.orphansLikely()), { signal });
  addEventListener("pagehide", on.left, { signal });
  addEventListener("pageshow", on.returned, { signal });
  addEventListener("online", on.networkBack, { signal });
  addEventListener("storage", ({ key, newValue }) => newValue && key?.startsWith(stashPrefix) && on.orphansLikely(), { signal });
}
