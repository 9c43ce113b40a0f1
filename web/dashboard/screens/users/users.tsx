// A site's signed-in users: how many were active, how many came back, and one user's days.

import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";

import { siteRoute } from "../../api/client.ts";
import { useReading } from "../../api/hooks.ts";
import type { Active, Activity, EventSpan, Site, UsersOnline } from "../../api/responses.ts";
import { earlier, formatDates, rangeOfEvent, shift, type Step, steps, today } from "../../format/dates.ts";
import { formatCount } from "../../format/text.ts";
import { go, linkWith } from "../../routing/route.ts";
import type { TabProps } from "../../routing/tab.ts";
import { Chart, type Line } from "../../ui/chart.tsx";
import { CsvButton, Snippet, Toggle } from "../../ui/controls.tsx";
import { Card, Empty, Figure } from "../../ui/layout.tsx";
import { Loaded } from "../../ui/loading.tsx";
import { RangePicker } from "../../ui/range-picker.tsx";
import { UserCard } from "./calendar.tsx";
import { Retention } from "./retention.tsx";
import type { View } from "./selection.ts";

const lines: Line<"count">[] = [{ measure: "count", name: "Active users", colour: "visitors" }];

/** The users of some days that end with the range, or today if it reaches further. */
function ActiveFigure({ view: { site, event, range }, name, days }: { view: View; name: string; days: number }): VNode {
  const to = earlier(range.to, today(site.timezone));
  const from = shift(to, 1 - days);
  const { answer, failure, loading } = useReading<Active>(siteRoute(site.id, "/active", { event: event.name, from, to }), 15_000);
  return <Figure name={name} value={answer && !loading ? formatCount(answer.count) : undefined}>{failure ? "could not be loaded" : formatDates(from, to)}</Figure>;
}

function OnlineFigure({ site }: { site: Site }): VNode {
  const { answer, failure } = useReading<UsersOnline>(siteRoute(site.id, "/users/online", { limit: 1 }), 3000);
  return (
    <Figure name="Users online" value={answer && formatCount(answer.count)}>
      {failure ? "could not be loaded" : answer && <span class={answer.count ? "live on" : "live"}>live</span>}
    </Figure>
  );
}

function ActiveUsers({ site, event, range }: View): VNode {
  const asked = { event: event.name, from: range.from, to: range.to, by: range.by };
  const reading = useReading<Active>(siteRoute(site.id, "/active", asked), 15_000);
  // Until the new series comes, the old one keeps the labels of its own step.
  const shownBy = useRef<Step>(range.by);
  if (!reading.loading) shownBy.current = range.by;
  const tools = (
    <div class="toolbar">
      <Toggle label="Period" choices={steps} chosen={range.by} choose={(by) => go(linkWith({ by }))} />
      <CsvButton what="active users" name={`${site.id}-active-by-${range.by}.csv`} route={siteRoute(site.id, "/active", { ...asked, format: "csv" })} />
    </div>
  );
  function chart({ count, series }: Active): VNode {
    if (count > 0 && series?.length) return <Chart title="Active users" lines={lines} series={series} by={shownBy.current} />;
    return (
      <Empty title="Nobody was active in these dates">
        {range.preset !== "all" && <a class="button" href={linkWith({ range: "all", from: undefined, to: undefined, by: undefined })}>Show {formatDates(event.first, event.last)}</a>}
      </Empty>
    );
  }
  return (
    <Card title="Active users" kind="charted" tools={tools} note={reading.answer && `${formatCount(reading.answer.count)} in these dates, counted exactly.`}>
      <Loaded reading={reading}>{chart}</Loaded>
    </Card>
  );
}

function NoEvents({ site }: { site: Site }): VNode {
  return (
    <div class="stack">
      <div class="figures"><OnlineFigure site={site} /></div>
      <div class="card">
        <Empty title="No check-ins yet">
          <p>Sign users in with a JWT made from the site's <a href={`#/sites/${site.id}/settings`}>secret</a>, or import a file of users and dates.</p>
          <Snippet what="the command" text={`headcount import events --server ${new URL(".", location.href).href} --site ${site.id} events.csv`} />
        </Empty>
      </div>
    </div>
  );
}

export function Users({ site, query }: TabProps): VNode {
  const activity = useReading<Activity>(siteRoute(site.id, "/activity"), 15_000);
  // An erasure changes every figure, so they all start afresh.
  const [erasures, setErasures] = useState(0);
  function erased(): void {
    setErasures((count) => count + 1);
    activity.reload();
  }
  function page({ events, users }: Activity): VNode {
    const named = (name?: string): EventSpan | undefined => events?.find((each) => each.name === name);
    const event = named(query.event) ?? named("check-in") ?? events?.[0];
    if (!event) return <NoEvents site={site} />;
    const range = rangeOfEvent(query, site.timezone, event);
    const view = { site, event, range, query };
    return (
      <div class="stack">
        <div class="toolbar">
          <select class="event" aria-label="Event" value={event.name} onChange={({ currentTarget }) => go(linkWith({ event: currentTarget.value }))}>
            {events?.map(({ name }) => <option key={name} value={name}>{name}</option>)}
          </select>
          <RangePicker range={range} timeZone={site.timezone} />
          <span class="note">
            {range.preset !== "custom" && `${formatDates(range.from, range.to)} · `}{site.timezone} · {formatCount(users)} {users === 1 ? "user" : "users"} ever
          </span>
        </div>
        {query.event && query.event !== event.name && <p class="notice">The site has no event “{query.event}”, so this shows “{event.name}”.</p>}
        <div class="stack" key={erasures}>
          <div class="figures">
            <ActiveFigure view={view} name="Daily active" days={1} />
            <ActiveFigure view={view} name="Weekly active" days={7} />
            <ActiveFigure view={view} name="Monthly active" days={30} />
            <OnlineFigure site={site} />
          </div>
          <ActiveUsers {...view} />
          <Retention {...view} />
        </div>
        <UserCard view={view} erased={erased} />
      </div>
    );
  }
  return <Loaded reading={activity}>{page}</Loaded>;
}
