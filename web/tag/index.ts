// The script tag. It notices visits and numbers them, and sends them itself until, or unless, the SDK takes over.

import type { Account, Identity, Live, Visit } from "./contract.ts";
import { encodeVisits, readAnswer } from "./frames.ts";
import { followNavigation } from "./navigation.ts";
import { optedOut, randomBytes, recall, remember } from "./visitor.ts";

/** The content-hashed path of live.ts, set by the build. */
declare const HASHED_LIVE: string;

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
/** This many of the largest visits fit the 64 KiB that may outlive a page. */
const maxPosted = 40;

const script = document.currentScript as HTMLScriptElement | null;
const { site = "", engine, storage, routing, consent } = script?.dataset ?? {};
const said = new Set<string>();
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
let live: Live | undefined;
let account: Promise<Account> | undefined;
let failures = 0;
let retry: number | undefined;
let counts: Record<string, number> = {};
let countsAsked = false;
let painting = 0;

/** Writes one line for each cause, however the server words it. */
function say(text: string): void {
  const cause = `${text.split(":", 2)}`;
  if (!said.has(cause)) console.warn(`Headcount: ${text}`);
  said.add(cause);
}

function notCounting(reason: unknown): void {
  say(`not counting: ${reason}`);
}

/** Whatever goes wrong in work stays out of the page. */
function guarded(work: () => unknown): () => void {
  return async () => {
    try {
      await work();
    } catch (cause) {
      notCounting(cause);
    }
  };
}

function obstacle(): string {
  return optedOut() ? "this browser opted out" : consented ? "" : "waiting for headcount.consent(true)";
}

function identify(): Identity {
  return storage === "none" || navigator.globalPrivacyControl ? undefined : recall();
}

/** Records a page view, or with a name an event. */
function visit(event = ""): void {
  const reason = obstacle();
  if (reason) {
    queue = [];
    notCounting(reason);
  } else if (queue.length < maxQueued) {
    queue.push([++sequence, Date.now(), url, referrer, event, identify()]);
    referrer = "";
    viewed = true;
    if (sequence === 1 && !posting) (globalThis.requestIdleCallback ?? setTimeout)(() => handOver().catch(fallBack), { timeout: 1000 });
  }
  deliver();
}

const importLive = (): Promise<typeof import("./sdk-client.ts")> => import(`${server}/${HASHED_LIVE}`);

async function handOver(): Promise<void> {
  // An empty module finds out whether WebAssembly is allowed, before the real one is downloaded.
  await WebAssembly.compile(Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0));
  const { takeOver } = await importLive();
  live = await takeOver(server, site, writer, obstacle, identify, say, fallBack);
  deliver();
}

function fallBack(): void {
  live = undefined;
  posting = true;
  deliver();
}

const deliver = guarded(() => {
  if (live) live.send(queue.splice(0), url);
  else if (posting) post();
  paint();
  account?.then((opened) => opened.review()).catch(() => {});
});

async function post(): Promise<void> {
  const posted = queue.slice(0, maxPosted);
  if (!posted[0] || obstacle()) return;
  clearTimeout(retry);
  try {
    // Unlike sendBeacon, this names the page's origin under any referrer policy.
    const response = await fetch(`${server}/v1/sync`, { method: "POST", body: encodeVisits(site, writer, posted), keepalive: true, credentials: "omit" });
    readAnswer(new Uint8Array(await response.arrayBuffer()), notCounting);
    queue = queue.filter((waiting) => !posted.includes(waiting));
    failures = 0;
    countsAsked = false;
    deliver();
  } catch {
    notCounting(`cannot reach ${server}`);
    retry = setTimeout(deliver, Math.random() * Math.min(1000 * 2 ** ++failures, 60_000));
  }
}

function show(figure: string, count: number): void {
  counts[figure] = count;
  paint();
}

async function fetchCounts(): Promise<void> {
  const asked = counts;
  countsAsked = true;
  const response = await fetch(`${server}/v1/sites/${site}/counts?url=${encodeURIComponent(url)}`, { credentials: "omit" });
  const answer = (await response.json()) as { error?: { message: string } };
  if (!response.ok) throw answer.error?.message;
  Object.assign(asked, answer);
  paint();
}

/** Fills in the page's elements soon, and asks for the counts that they need. */
function paint(): void {
  painting ||= setTimeout(
    guarded(() => {
      painting = 0;
      for (const element of document.querySelectorAll<HTMLElement>("[data-headcount],[id^=busuanzi_value_]")) {
        const figure = element.dataset.headcount ?? element.id.slice(15).replace("_pv", "-views").replace("_uv", "-visitors");
        const count = counts[figure];
        if (!live?.watch(figure, show) && !countsAsked && !queue[0]) fetchCounts().catch((cause) => say(`no counts: ${cause}`));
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
      if (!consented && !optedOut()) remember();
      if (!consented || !viewed) visit();
      deliver();
    } else if (typeof argument === "string" && argument.trim()) {
      if (!viewed) visit();
      visit(argument.slice(0, 100));
    } else {
      say("an event needs a name");
    }
  }
}

function view(address: string): void {
  url = address;
  viewed = countsAsked = false;
  counts = {};
  runCalls();
  if (!viewed) visit();
}

/** Passes a call on to the signed-in user's part, which the first such call loads. */
async function forward(name: string, args: unknown[]): Promise<unknown> {
  account ??= importLive().then(({ openAccount }) => openAccount([server, site, obstacle, identify, say, () => posting]));
  return ((await account) as unknown as Methods)[name]!(...args);
}

function start(): void {
  const host = document.referrer.split("/")[2] ?? "";
  if (host !== location.host) referrer = host;
  followNavigation(routing === "hash", view, deliver, guarded);
  addEventListener("visibilitychange", () => document.hidden && post());
  addEventListener("pagehide", post);
  addEventListener("online", deliver);
  new MutationObserver(paint).observe(document, { childList: true, subtree: true });
}

guarded(() => {
  if (globalThis.headcount?.loaded) return say("the tag is on the page twice");
  const early = globalThis.headcount?.queue ?? [];
  const call = (name: Call[0]) => (argument: unknown) => {
    if (calls.length < maxQueued) calls.push([name, argument]);
    if (url) guarded(runCalls)();
  };
  const methods: Methods = { event: call("event"), consent: call("consent") };
  for (const name of ["signIn", "signOut"]) methods[name] = (...args) => forward(name, args).catch((cause) => say(`signed-in user: ${cause}`));
  for (const name of ["checkIn", "undoCheckIn", "calendar"]) methods[name] = (...args) => forward(name, args);
  globalThis.headcount = { loaded: true, ...methods };
  if (!site) throw "the tag needs data-site";
  server = script!.src.replace(/\/[^/?]*(\?.*)?$/, "");
  for (const [name, ...args] of early) methods[name]?.(...args);
  if (document.prerendering) document.addEventListener("prerenderingchange", guarded(start));
  else start();
})();
