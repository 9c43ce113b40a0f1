// The heat map of cohorts. Every cell has its share and its count as text; the shade only repeats the share.

import type { VNode } from "preact";
import { useRef } from "preact/hooks";

import { siteRoute } from "../../api/client.ts";
import { useReading } from "../../api/hooks.ts";
import type { Cohort } from "../../api/responses.ts";
import { daysBetween, earlier, formatDates, formatPeriod, periodStart, shift, type Step, steps, today } from "../../format/dates.ts";
import { formatCount, formatShare } from "../../format/text.ts";
import { go, linkWith } from "../../routing/route.ts";
import { CsvButton, Toggle } from "../../ui/controls.tsx";
import { Card, Empty } from "../../ui/layout.tsx";
import { Loaded } from "../../ui/loading.tsx";
import type { View } from "./selection.ts";

/** The table grows with the square of its periods. This many hold a quarter of a year by day. */
const mostPeriods = 92;

function HeatMap({ cohorts, by, now }: { cohorts: Cohort[]; by: Step; now: string }): VNode {
  const columns = Array.from({ length: Math.max(...cohorts.map(({ returned }) => returned?.length ?? 0)) }, (_, index) => index + 1);
  const highest = Math.max(Number.MIN_VALUE, ...cohorts.map(({ size, returned }) => Math.max(0, ...(returned ?? [])) / size));
  const isUnfinished = (start: string, later: number): boolean => periodStart(start, by, later + 1) > now;
  function cell({ start, size, returned }: Cohort, later: number): VNode {
    const count = returned?.[later - 1];
    if (count === undefined) return <td key={later} />;
    return (
      <td key={later} style={{ "--heat": count / size / highest }} title={formatPeriod(periodStart(start, by, later), by)}>
        <b>{formatShare(count / size)}{isUnfinished(start, later) && "*"}</b> <span>{formatCount(count)}</span>
      </td>
    );
  }
  return (
    <>
      <div class="heat" tabIndex={0} role="group" aria-label={`Retention by ${by}`}>
        <table>
          <thead>
            <tr>
              <th scope="col">First seen</th>
              <th scope="col">Users</th>
              {columns.map((later) => <th key={later} scope="col">{by} {later}</th>)}
            </tr>
          </thead>
          <tbody>
            {cohorts.map((cohort) => (
              <tr key={cohort.start}>
                <th scope="row">{by === "month" ? formatPeriod(cohort.start, by) : formatDates(cohort.start, cohort.start)}</th>
                <td><b>{formatCount(cohort.size)}</b></td>
                {columns.map((later) => cell(cohort, later))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {cohorts.some(({ start, returned }) => returned?.length && isUnfinished(start, returned.length)) && <p class="note">* This {by} is not over.</p>}
    </>
  );
}

export function Retention({ site, event, range, query }: View): VNode {
  const now = today(site.timezone);
  // Nobody is first seen before the event's first day, so those periods are not spent.
  const from = range.from < event.first && event.first <= range.to ? event.first : range.from;
  const days = daysBetween(range.from, range.to);
  const period = steps.find((step) => step === query.cohorts) ?? (days <= 14 ? "day" : days <= 120 ? "week" : "month");
  const to = earlier(range.to, shift(periodStart(from, period, mostPeriods), -1));
  const asked = { event: event.name, period, from, to };
  const reading = useReading<{ cohorts: Cohort[] | null }>(siteRoute(site.id, "/retention", asked), 60_000);
  const shownBy = useRef<Step>(period);
  if (!reading.loading) shownBy.current = period;
  const tools = (
    <div class="toolbar">
      <Toggle label="Cohorts" choices={steps} chosen={period} choose={(cohorts) => go(linkWith({ cohorts }))} />
      <CsvButton what="retention" name={`${site.id}-retention-by-${period}.csv`} route={siteRoute(site.id, "/retention", { ...asked, format: "csv" })} />
    </div>
  );
  return (
    <Card title="Retention" tools={tools} note={`Of the users first seen in a ${period}, the share and the number who were active in each later one.`}>
      {to < range.to && <p class="notice plain">This holds {mostPeriods} {period}s, {formatDates(from, to)}. Choose other dates for the rest.</p>}
      <Loaded reading={reading}>
        {({ cohorts }) => {
          const peopled = cohorts?.filter(({ size }) => size > 0);
          return peopled?.length ? <HeatMap cohorts={peopled} by={shownBy.current} now={now} /> : <Empty title="Nobody was first seen in these dates" />;
        }}
      </Loaded>
    </Card>
  );
}
