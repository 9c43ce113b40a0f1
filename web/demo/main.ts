import { connect, type Client, type Status } from "../sdk/index.ts";
import { buildBitGrid } from "./bits.ts";
import { wireCanvas } from "./canvas.ts";
import { wireCheckIn } from "./checkin.ts";
import { Feed, type Run } from "./feed.ts";
import { element, formatBytes, formatCount, formatError, show, showProblem } from "./page.ts";
import { drawLegend, drawRanks } from "./registers.ts";

const refreshMillis = 100;
const room = location.hash.replace(/[^\w-]/g, "").slice(0, 40) || "lobby";
const keys = { sketch: `demo:hll:${room}`, exact: `demo:bits:${room}:exact`, grid: `demo:bits:${room}:grid`, canvas: `demo:canvas:${room}` };

function describe({ state, transport }: Status): string {
  const descriptions: Record<Status["state"], string> = {
    connecting: "Connecting…",
    online: transport === "websocket" ? "Connected by websocket" : "Connected by POST",
    offline: "No connection: changes wait here",
    paused: "Offline: changes wait here",
    failed: "Stopped",
    closed: "Closed",
  };
  return descriptions[state];
}

function wireRoom(): void {
  show("room", room);
  element<HTMLAnchorElement>("second-window").href = `#${room}`;
  element("second-window").addEventListener("click", (event) => {
    // A tab would hide this window, and the point is to see both.
    event.preventDefault();
    window.open(`#${room}`, "_blank", "noopener,popup,width=560,height=900");
  });
  element("fresh-room").addEventListener("click", () => {
    location.hash = Math.random().toString(36).slice(2, 8);
  });
  addEventListener("hashchange", () => location.reload());
}

function wireElements(feed: Feed): void {
  const typed = element<HTMLInputElement>("elements");
  element("add").addEventListener("submit", (event) => {
    event.preventDefault();
    feed.addTyped(typed.value);
    typed.value = "";
  });

  const progress = element<HTMLProgressElement>("progress");
  let stopper = new AbortController();
  let running = 0;
  let latest: Run;
  async function generate(run: Run): Promise<void> {
    latest = run;
    running++;
    element<HTMLButtonElement>("repeat").disabled = false;
    await feed
      .addRun(run, stopper.signal, (fraction) => {
        progress.value = fraction;
        element("stop").hidden = false;
      })
      .catch(showProblem);
    if (--running > 0) return;
    progress.value = 0;
    element("stop").hidden = true;
  }
  for (const button of document.querySelectorAll<HTMLElement>("[data-generate]")) {
    button.addEventListener("click", () => generate(feed.randomRun(Number(button.dataset.generate))));
  }
  element("repeat").addEventListener("click", () => generate(latest));
  element("stop").addEventListener("click", () => {
    stopper.abort();
    stopper = new AbortController();
  });
}

function followOfflineSwitch(client: Client): void {
  const offline = element<HTMLInputElement>("offline");
  offline.disabled = false;
  offline.addEventListener("change", () => (offline.checked ? client.pause() : client.resume()));
  if (offline.checked) client.pause();
}

function keepFiguresFresh(sketches: Client, bitmaps: Client, feed: Feed): void {
  const global: { estimate?: number; exact?: number } = {};
  sketches.watch(keys.sketch, (count) => (global.estimate = count));
  bitmaps.watch(keys.exact, (count) => (global.exact = count));

  let drawnAt = -1;
  const refresh = setInterval(() => {
    const status = sketches.status();
    document.body.dataset.state = element("connection").dataset.state = status.state;
    show("connection", describe(status));
    if (status.state === "failed") return clearInterval(refresh);

    const estimate = sketches.hll(keys.sketch).localCount();
    const exact = bitmaps.bitmap(keys.exact).localCount();
    show("local-estimate", formatCount(estimate));
    show("local-exact", formatCount(exact));
    show("local-error", formatError(estimate, exact));
    show("global-estimate", formatCount(global.estimate));
    show("global-exact", formatCount(global.exact));
    show("global-error", formatError(global.estimate, global.exact));

    const saving = Math.floor(feed.rawBytes / status.bytesSent);
    show("bytes-sent", formatBytes(status.bytesSent));
    show("bytes-raw", formatBytes(feed.rawBytes));
    show("bytes-ratio", status.state === "online" && saving >= 2 ? `(${formatCount(saving)}×)` : "");
    show("bytes-bitmaps", formatBytes(bitmaps.status().bytesSent));

    if (drawnAt === feed.rawBytes) return;
    drawnAt = feed.rawBytes;
    showRegisters("registers", sketches.hll(keys.sketch).localRegisters());
  }, refreshMillis);
}

function showRegisters(id: string, registers: Uint8Array): void {
  drawRanks(element(id), registers);
  show(`${id}-used`, formatCount(registers.filter(Boolean).length));
}

function followRoomRegisters(sketches: Client): void {
  const sketch = sketches.follow(keys.sketch);
  let frame = 0;
  sketch.subscribe(() => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => showRegisters("room-registers", sketch.registers ?? new Uint8Array()));
  });
}

async function start(): Promise<void> {
  wireRoom();
  drawLegend(element("legend"));
  // The sketch has a client to itself, so that its bytes can be told from the bitmaps'.
  const options = { server: new URL(".", location.href), site: "demo", onError: showProblem };
  const [sketches, bitmaps] = await Promise.all([connect({ ...options, storage: "sketch" }), connect({ ...options, storage: "bitmaps" })]);
  const feed = new Feed(sketches.hll(keys.sketch), bitmaps.bitmap(keys.exact));
  wireElements(feed);
  element<HTMLInputElement>("offline").checked = false;
  followOfflineSwitch(sketches);
  followOfflineSwitch(bitmaps);
  buildBitGrid(element("bits"), bitmaps, keys.grid);
  wireCanvas(bitmaps, keys.canvas);
  followRoomRegisters(sketches);
  keepFiguresFresh(sketches, bitmaps, feed);
  element<HTMLFieldSetElement>("controls").disabled = false;
  wireCheckIn((maxOffset) => (feed.maxOffset = maxOffset)).then(followOfflineSwitch, showProblem);
}

start().catch((problem: unknown) => {
  element("connection").dataset.state = "failed";
  show("connection", "Not loaded");
  showProblem(problem);
});
