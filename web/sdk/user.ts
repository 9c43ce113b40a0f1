import { invalid } from "./arguments.ts";
import { HeadcountError } from "./errors.ts";
import { requestJson } from "./http.ts";
import type { Settings } from "./options.ts";

export interface Calendar {
  /** The dates on which the user did the event, as YYYY-MM-DD in the site's time zone. */
  days: string[];
  currentStreak: number;
  longestStreak: number;
  today: string;
}

/** Checks that a user is signed in and that the event's name is plausible. The server validates the name fully. */
export function checkEvent({ site, credentials }: Settings, event: unknown = "check-in"): string {
  if (!site || credentials.user === undefined) throw new HeadcountError("unauthorized", "this needs a site and a signed-in user's token");
  if (typeof event !== "string" || !/^[^:]{1,200}$/.test(event)) throw invalid("an event must be a short name with no colon", event);
  return event;
}

export async function fetchCalendar(settings: Settings, event: string): Promise<Calendar> {
  type Body = { days: string[]; current_streak: number; longest_streak: number; today: string };
  const response = await requestJson<Body>(settings, "GET", `calendar?${new URLSearchParams({ event })}`);
  return { days: response.days, currentStreak: response.current_streak, longestStreak: response.longest_streak, today: response.today };
}
