import { invalid } from "./arguments.ts";
import { HeadcountError } from "./errors.ts";
import { requestOfSite } from "./http.ts";
import type { Settings } from "./options.ts";

export interface Calendar {
  /** The dates on which the user did the event, as YYYY-MM-DD in the site's time zone. */
  days: string[];
  currentStreak: number;
  longestStreak: number;
  today: string;
}

/** Checks that there is a signed-in user to do the event. The server has the last word on its name. */
export function ownEvent({ site, credentials }: Settings, event: unknown = "check-in"): string {
  if (!site || credentials.user === undefined) throw new HeadcountError("unauthorized", "this needs a site and a signed-in user's token");
  if (typeof event !== "string" || !/^[^:]{1,200}$/.test(event)) throw invalid("an event must be a short name with no colon", event);
  return event;
}

export async function fetchCalendar(settings: Settings, event: string): Promise<Calendar> {
  type Answer = { days: string[]; current_streak: number; longest_streak: number; today: string };
  const answer = await requestOfSite<Answer>(settings, "GET", `calendar?${new URLSearchParams({ event })}`);
  return { days: answer.days, currentStreak: answer.current_streak, longestStreak: answer.longest_streak, today: answer.today };
}
