import { setOptOut } from "./visitor.ts";

/** Leaves room for the rest of a figure's key. The parts of a location are ASCII. */
const maxUrl = 900;

const withoutQuery = (url: string): string => url.replace(/\?[^#]*/g, "");

/** Calls view now and for each later page view, and onOptChange after the visitor opts out or in. */
export function followNavigation(
  hashRouting: boolean,
  view: (url: string) => void,
  onOptChange: () => void,
  guarded: (work: () => void) => () => void,
): void {
  let seen = "";

  function check(replaced?: boolean): void {
    const { pathname, search, hash } = location;
    const choice = /^#headcount-opt-(out|in)$/.exec(hash)?.[1];
    if (choice) {
      const saved = setOptOut(choice === "out");
      onOptChange();
      alert(saved ? `This site is ${choice === "out" ? "not" : "now"} counting this browser.` : "This browser cannot save that.");
      // Takes the fragment off, so that a reload or a shared address does not choose again.
      return history.replaceState(history.state, "", location.href.replace(hash, ""));
    }
    const before = seen;
    seen = (pathname + search + (hashRouting && /^#!?\/./.test(hash) ? hash : "")).slice(0, maxUrl);
    if (replaced ? withoutQuery(seen) !== withoutQuery(before) : seen !== before) view(seen);
  }

  for (const method of ["pushState", "replaceState"] as const) {
    const original = history[method];
    history[method] = function (this: History, ...args: Parameters<History["pushState"]>): void {
      original.apply(this, args);
      guarded(() => check(method === "replaceState"))();
    };
  }
  // A change of fragment fires this too, so hashchange would make it two.
  addEventListener("popstate", guarded(check));
  addEventListener("pageshow", ({ persisted }) => persisted && guarded(() => view(seen))());
  check();
}
