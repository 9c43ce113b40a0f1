// The loader, which the script tag runs. It records and numbers visits, and passes them to the SDK once that has loaded.
// It posts them itself if the SDK cannot run, or if the page is hidden first.

import type { Identity, SdkClient, UserApi, Visit } from "./contract.ts";
import { encodeVisits, readResponse } from "./frames.ts";
import { followNavigation } from "./navigation.ts";
import { loadIdentity, optedOut, randomBytes, store } from "./visitor.ts";

/** The content-hashed path of sdk-client.ts, set by the build. */
declare const HASHED_SDK_CLIENT: string;

type Call = [name: string, ...args: unknown[]];
type Methods = Record<string, (...args: unknown[]) => unknown>;

declare global {
  var headcount: { queue?: Call[]; loaded?: true; event?: (name: string) => void } | undefined;
  interface Navigator {
    globalPrivacyControl?: boolean;
    connection?: { saveData?: boolean };
  }
  interface Document {
    prerendering?: boolean;
  }
}

const maxQueued = 1000;
/** This many of the largest visits fit the 64 KiB that browsers allow for keepalive requests. */
const maxPosted = 40;

const script = document.currentScript as HTMLScriptElement | null;
const { site = "", engine, storage, routing, consent } = script?.dataset ?? {};
const warned = new Set<string>();
const writer = randomBytes(16);
const calls: Call[] = [];

let server: string;
let consented = consent === undefined;
/** The visits that neither the server nor the SDK has taken. */
let queue: Visit[] = [];
let sequence = 0;
let url = "";
let viewed = false;
let referrer = "";
/** Whether the loader does the sending. Until that is known, visits wait for the SDK. */
let posting = engine === "beacon" || navigator.connection?.saveData;
let sdk: SdkClient | undefined;
let userApi: Promise<UserApi> | undefined;
let failures = 0;
let retry: number | undefined;
let counts: Record<string, number> = {};
let countsRequested = false;
let renderTimer = 0;

/** Warns once for each cause. The cause is the text up to its second colon, which leaves out the server's wording. */
function warnOnce(text: string): void {
  const cause = `${text.split(":", 2)}`;
  if (!warned.has(cause)) console.warn(`Headcount: ${text}`);
  warned.add(cause);
}

function notCounting(reason: unknown): void {
  warnOnce(`not counting: ${reason}`);
}

/** Wraps work so that its errors become warnings, and are never thrown into the page. */
function guarded(work: () => unknown): () => void {
  return async () => {
    try {
      await work();
    } catch (cause) {
      notCounting(cause);
    }
  };
}

/** Why this browser may not be counted, or "" if it may. */
function blockedReason(): string {
  return optedOut() ? "this browser opted out" : consented ? "" : "waiting for headcount.consent(true)";
}

function identify(): Identity {
  return storage === "none" || navigator.globalPrivacyControl ? undefined : loadIdentity();
}

/** Records a page view, or with a name an event. */
function visit(event = ""): void {
  const reason = blockedReason();
  if (reason) {
    queue = [];
    notCounting(reason);
  } else if (queue.length < maxQueued) {
    queue.push([++sequence, Date.now(), url, referrer, event, identify()]);
    referrer = "";
    viewed = true;
    if (sequence === 1 && !posting) (globalThis.requestIdleCallback ?? setTimeout)(() => loadSdk().catch(fallBackToPost), { timeout: 1000 });
  }
  deliver();
}

const importSdk = (): Promise<typeof import("./sdk-client.ts")> => import(`${server}/${HASHED_SDK_CLIENT}`);

async function loadSdk(): Promise<void> {
  // An empty module finds out whether WebAssembly is allowed, before the real one is downloaded.
  await WebAssembly.compile(Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0));
  const { startSdkClient } = await importSdk();
  sdk = await startSdkClient(server, site, writer, blockedReason, identify, warnOnce, fallBackToPost);
  deliver();
}

function fallBackToPost(): void {
  sdk = undefined;
  posting = true;
  deliver();
}

const deliver = guarded(() => {
  if (sdk) sdk.send(queue.splice(0), url);
  else if (posting) post();
  render();
  userApi?.then((opened) => opened.recheckConsent()).catch(() => {});
});

async function post(): Promise<void> {
  const posted = queue.slice(0, maxPosted);
  if (!posted[0] || blockedReason()) return;
  clearTimeout(retry);
  try {
    // Unlike sendBeacon, this names the page's origin under any referrer policy.
    const response = await fetch(`${server}/v1/sync`, { method: "POST", body: encodeVisits(site, writer, posted), keepalive: true, credentials: "omit" });
    readResponse(new Uint8Array(await response.arrayBuffer()), notCounting);
    queue = queue.filter((waiting) => !posted.includes(waiting));
    failures = 0;
    countsRequested = false;
    deliver();
  } catch {
    notCounting(`cannot reach ${server}`);
    retry = setTimeout(deliver, Math.random() * Math.min(1000 * 2 ** ++failures, 60_000));
  }
}

function show(figure: string, count: number): void {
  counts[figure] = count;
  render();
}

async function fetchCounts(): Promise<void> {
  const pageCounts = counts;
  countsRequested = true;
  const response = await fetch(`${server}/v1/sites/${site}/counts?url=${encodeURIComponent(url)}`, { credentials: "omit" });
  const body = (await response.json()) as { error?: { message: string } };
  if (!response.ok) throw body.error?.message;
  Object.assign(pageCounts, body);
  render();
}

/** Fills in the page's count elements after a short delay, and requests the counts that they need. */
function render(): void {
  renderTimer ||= setTimeout(
    guarded(() => {
      renderTimer = 0;
      for (const element of document.querySelectorAll<HTMLElement>("[data-headcount],[id^=busuanzi_value_]")) {
        const figure = element.dataset.headcount ?? element.id.slice("busuanzi_value_".length).replace("_pv", "-views").replace("_uv", "-visitors");
        const count = counts[figure];
        if (!sdk?.watch(figure, show) && !countsRequested && !queue[0]) fetchCounts().catch((cause) => warnOnce(`no counts: ${cause}`));
        if (typeof count !== "number" || element.textContent === `${count}`) continue;
        element.textContent = `${count}`;
        if (!element.dataset.headcount) document.getElementById(element.id.replace("value", "container"))?.style.setProperty("display", "inline");
      }
    }),
    50,
  );
}

function runCalls(): void {
  for (const [name, argument] of calls.splice(0)) {
    if (name === "consent") {
      consented = argument === true;
      if (!consented && !optedOut()) store();
      if (!consented || !viewed) visit();
      deliver();
    } else if (typeof argument === "string" && argument.trim()) {
      if (!viewed) visit();
      visit(argument.slice(0, 100));
    } else {
      warnOnce("an event needs a name");
    }
  }
}

function view(address: string): void {
  url = address;
  viewed = countsRequested = false;
  counts = {};
  runCalls();
  if (!viewed) visit();
}

/** Forwards a call to user.ts, which the first such call loads. */
async function forward(name: string, args: unknown[]): Promise<unknown> {
  userApi ??= importSdk().then(({ createUserApi }) => createUserApi([server, site, blockedReason, identify, warnOnce, () => posting]));
  return ((await userApi) as unknown as Methods)[name]!(...args);
}

function start(): void {
  const host = document.referrer.split("/")[2] ?? "";
  if (host !== location.host) referrer = host;
  followNavigation(routing === "hash", view, deliver, guarded);
  addEventListener("visibilitychange", () => document.hidden && post());
  addEventListener("pagehide", post);
  addEventListener("online", deliver);
  new MutationObserver(render).observe(document, { childList: true, subtree: true });
}

guarded(() => {
  if (globalThis.headcount?.loaded) return warnOnce("the tag is on the page twice");
  const queuedCalls = globalThis.headcount?.queue ?? [];
  const call = (name: Call[0]) => (argument: unknown) => {
    if (calls.length < maxQueued) calls.push([name, argument]);
    if (url) guarded(runCalls)();
  };
  const methods: Methods = { event: call("event"), consent: call("consent") };
  for (const name of ["signIn", "signOut"]) methods[name] = (...args) => forward(name, args).catch((cause) => warnOnce(`signed-in user: ${cause}`));
  for (const name of ["checkIn", "undoCheckIn", "calendar"]) methods[name] = (...args) => forward(name, args);
  globalThis.headcount = { loaded: true, ...methods };
  if (!site) throw "the tag needs data-site";
  server = script!.src.replace(/\/[^/?]*(\?.*)?$/, "");
  for (const [name, ...args] of queuedCalls) methods[name]?.(...args);
  if (document.prerendering) document.addEventListener("prerenderingchange", guarded(start));
  else start();
})();
