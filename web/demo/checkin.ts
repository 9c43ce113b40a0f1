import { connect, type Calendar, type CheckIn, type Client, type HeadcountError } from "../sdk/index.ts";
import { figurePrefix } from "../sdk/keys.ts";
import { backoff } from "../sdk/renewal.ts";
import { element, formatCount, show, showProblem } from "./page.ts";

const userKey = "headcount:demo-user:1";
const dayMillis = 24 * 60 * 60 * 1000;
const daysShown = 14;

/** A made-up id that this browser keeps, so that a streak can grow. */
function demoUser(): string {
  const fresh = `guest-${Math.random().toString(36).slice(2, 8)}`;
  try {
    return (localStorage[userKey] ??= fresh);
  } catch {
    return fresh;
  }
}

interface SignIn {
  token: string;
  max_offset: number;
}

async function signIn(user: string): Promise<SignIn> {
  const response = await fetch("demo/sign-in", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ user }) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return (await response.json()) as SignIn;
}

/** Repeats a request until it succeeds, calling onFailure after each that does not. */
async function retry<T>(request: () => Promise<T>, onFailure: () => void): Promise<T> {
  for (let failures = 0; ; failures++) {
    try {
      return await request();
    } catch {
      onFailure();
    }
    await new Promise((resolve) => setTimeout(resolve, backoff(failures)));
  }
}

function showCalendar({ days, today, currentStreak, longestStreak }: Calendar): void {
  show("streak", `${currentStreak} ${currentStreak === 1 ? "day" : "days"}`);
  show("longest-streak", formatCount(longestStreak));
  const cells = Array.from({ length: daysShown }, (_, i) => {
    const date = new Date(Date.parse(today) - (daysShown - 1 - i) * dayMillis).toISOString().slice(0, 10);
    const cell = document.createElement("li");
    cell.textContent = String(Number(date.slice(8)));
    cell.classList.toggle("done", days.includes(date));
    cell.title = cell.ariaLabel = `${date}: ${days.includes(date) ? "checked in" : "no check-in"}`;
    return cell;
  });
  element("calendar").replaceChildren(...cells);
}

/** Signs a guest in, however many tries that takes, and returns their client. */
export async function wireCheckIn(onMaxOffset: (maxOffset: number) => void): Promise<Client> {
  const user = demoUser();
  const button = element<HTMLButtonElement>("check-in");
  const otherWindows = new BroadcastChannel(`${userKey}:${user}`);
  let waiting = false;

  async function token(): Promise<string> {
    const session = await signIn(user);
    onMaxOffset(session.max_offset);
    return session.token;
  }

  function onError(error: HeadcountError): void {
    // The SDK goes on asking for the next token by itself.
    if (error.code !== "token_unavailable") showProblem(error);
  }

  function refreshCalendar(): void {
    void retry(() => client.calendar(), () => show("streak", "–")).then(showCalendar);
  }

  function showCheckIn({ first }: CheckIn): void {
    show("check-in-answer", first ? "Your first today." : "Already checked in today.");
    refreshCalendar();
  }

  function showInAllWindows(checkIn: CheckIn): void {
    showCheckIn(checkIn);
    // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a channel takes no origin
    otherWindows.postMessage(checkIn);
  }

  show("user", user);
  const client: Client = await retry(
    () => connect({ server: new URL(".", location.href), site: "demo", token, onCheckIn: showInAllWindows, onError }),
    () => show("check-in-answer", "Cannot sign in. Trying again…"),
  );
  show("check-in-answer", "");
  client.watch(`${figurePrefix("demo")}users-online`, (count) => show("users-online", formatCount(count)));
  refreshCalendar();
  otherWindows.addEventListener("message", ({ data }: MessageEvent<CheckIn>) => showCheckIn(data));
  button.disabled = false;
  button.addEventListener("click", ({ detail: clicks }) => {
    // The second click of a double click would replace the answer to the first.
    if (waiting || clicks > 1) return;
    waiting = true;
    show("check-in-answer", "Waiting for the server…");
    void client.checkIn().then(showInAllWindows, showProblem).finally(() => (waiting = false));
  });
  return client;
}
