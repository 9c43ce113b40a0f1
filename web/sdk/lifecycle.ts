import { snapshotPrefix } from "./snapshot.ts";

interface Lifecycle {
  /** From now on the browser may kill the page without another event. */
  hidden(): void;
  /** The page is closing, or going into the back/forward cache. */
  left(): void;
  returned(): void;
  online(): void;
  /** Another tab may have left batches behind. */
  checkForOrphans(): void;
}

/** Listens to the page's life cycle until signal aborts. Outside a page it does nothing. */
export function watchLifecycle(on: Lifecycle, signal: AbortSignal): void {
  if (typeof document === "undefined") return;
  document.addEventListener("visibilitychange", () => (document.visibilityState === "hidden" ? on.hidden() : on.checkForOrphans()), { signal });
  addEventListener("pagehide", on.left, { signal });
  addEventListener("pageshow", on.returned, { signal });
  addEventListener("online", on.online, { signal });
  addEventListener("storage", ({ key, newValue }) => newValue && key?.startsWith(snapshotPrefix) && on.checkForOrphans(), { signal });
}
