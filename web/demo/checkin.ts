import { connect, type Calendar, type Client } from "../sdk/index.ts";
import { figurePrefix } from "../sdk/keys.ts";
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

/** Signs a guest in, and returns their client, and how many ids the server lets a bitmap of the demo have. */
export async function wireCheckIn(): Promise<{ user: Client; ids: number }> {
  const user = demoUser();
  let ids = 0;
  async function token(): Promise<string> {
    const session = await signIn(user);
    ids = session.max_offset + 1;
    return session.token;
  }
  const client = await connect({ server: new URL(".", location.href), site: "demo", token, onCheckIn: showCheckIn, onError: showProblem });

  async function showCheckIn({ first }: { first: boolean }): Promise<void> {
    show("check-in-answer", first ? "Your first today." : "Already checked in today.");
    showCalendar(await client.calendar());
  }

  show("user", user);
  client.watch(`${figurePrefix("demo")}users-online`, (count) => show("users-online", formatCount(count)));
  client.calendar().then(showCalendar, showProblem);
  element("check-in").addEventListener("click", () => {
    show("check-in-answer", "Waiting for the server…");
    client.checkIn().then(showCheckIn).catch(showProblem);
  });
  return { user: client, ids };
}
