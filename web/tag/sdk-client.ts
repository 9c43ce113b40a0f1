// The SDK's side of the tag, which the loader imports once the page is idle.

import { Engine } from "../sdk/engine.ts";
import type { HeadcountError } from "../sdk/errors.ts";
import { figurePrefix } from "../sdk/keys.ts";
import { loadModule } from "../sdk/load.ts";
import { readOptions } from "../sdk/options.ts";
import { Session } from "../sdk/session.ts";
import type { Identity, SdkClient, Visit } from "./contract.ts";

export { createUserApi } from "./user.ts";

const figures = ["page-visitors", "page-views", "page-online", "site-visitors", "site-views", "online", "users-online"];
/** An open tab keeps the presence token in use, and learns of an opt-out in another tab. */
const renewalMillis = 60_000;
const offlineWarningMillis = 5000;

/** Keeps the loader's writer and sequence numbers, so that a visit that both send counts once. */
export async function startSdkClient(
  server: string,
  site: string,
  writer: number[],
  blockedReason: () => string,
  identify: () => Identity,
  warnOnce: (text: string) => void,
  fallBackToPost: () => void,
): Promise<SdkClient> {
  const watches = new Map<string, () => void>();
  let url = "";
  let paused = false;

  function onError({ code, key, message }: HeadcountError): void {
    if (code === "crashed") {
      clearInterval(renewal);
      fallBackToPost();
    } else if (key?.startsWith(figurePrefix(site))) {
      warnOnce(`no counts: ${code}: ${reasonIn(message)}`);
    } else if (code !== "storage_unavailable") {
      warnOnce(`not counting: ${code}: ${reasonIn(message)}`);
    }
  }

  const engine = await Engine.start(await loadModule(server), nextTask);
  await nextTask();
  const storage = !blockedReason() && identify() ? "tag" : false;
  const settings = await readOptions({ server, site, storage, onError });
  const session = new Session(engine, { ...settings, writer: Uint8Array.from(writer) });
  const renewal = setInterval(renew, renewalMillis);

  function renew(): void {
    if (paused !== Boolean(blockedReason())) {
      paused = !paused;
      session[paused ? "pause" : "resume"]();
    }
    if (!paused && url) session.here(Uint8Array.from(identify()?.[1] ?? []), url);
  }

  renew();
  await session.start();
  await nextTask();
  setTimeout(() => {
    const { state, unackedBatches } = session.status();
    if (state === "offline" && unackedBatches > 0) warnOnce(`not counting: cannot reach ${server}`);
  }, offlineWarningMillis);

  return {
    send(visits, shown) {
      if (shown !== url || visits.some(isPageView)) {
        // A new watch reports its count at once, which the loader needs after each page view.
        for (const unwatch of watches.values()) unwatch();
        watches.clear();
      }
      url = shown;
      renew();
      if (paused) return;
      for (const [sequence, at, address, referrer, event, identity] of visits) {
        session.visit({ sequence, at, url: address, referrer, event, visitor: Uint8Array.from(identity?.[0] ?? []) });
      }
    },
    watch(figure, show) {
      if (!figures.includes(figure)) {
        warnOnce(`no counts: ${JSON.stringify(figure)} is not one of ${figures.join(", ")}`);
      } else if (!watches.has(figure)) {
        const key = `${figurePrefix(site)}${figure}${figure.startsWith("page-") ? `:${url}` : ""}`;
        watches.set(figure, session.watch(key, (count) => show(figure, count)));
      }
      return !paused;
    },
  };
}

function isPageView([, , , , event]: Visit): boolean {
  return event === "";
}

/** Leaves out the key, which means nothing to the owner of a page. */
function reasonIn(message: string): string {
  return message.replace(/^.*" was refused: /, "");
}

/** Ends the present task, so that starting up never holds the main thread for long. */
function nextTask(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve));
}
