// A site's figures: the headline, the chart and the tables.

import type { VNode } from "preact";
import { useRef } from "preact/hooks";

import { siteEndpoint } from "../../api/client.ts";
import { useResource } from "../../api/hooks.ts";
import type { Online, Stats } from "../../api/responses.ts";
import { useLastDay } from "../../api/visits.ts";
import { formatDates, type Range, rangeOf, steps } from "../../format/dates.ts";
import { formatCount, formatCounted } from "../../format/text.ts";
import { linkWith, navigate, replaceQuery } from "../../routing/route.ts";
import type { TabProps } from "../../routing/tab.ts";
import { Chart, type Line } from "../../ui/chart.tsx";
import { CsvButton, Search, Toggle } from "../../ui/controls.tsx";
import { Card, Figure } from "../../ui/layout.tsx";
import { Loaded } from "../../ui/loading.tsx";
import { RangePicker } from "../../ui/range-picker.tsx";
import { Breakdown } from "./breakdown.tsx";
import { NoVisits } from "./no-visits.tsx";
const lines: Line<"visitors" | "views">[] = [
  { measure: "visitors", name: "Visitors", colour: "visitors" },
  { measure: "views", name: "Views", colour: "views" },
];

function Headline({ stats, online, path }: { stats: Stats | undefined; online: Online | undefined; path: string }): VNode {
  const onlineNow = path ? stats?.online : online?.online;
  const busiest = online?.pages?.[0]?.path;
  return (
    <div class="figures">
      <Figure name="Visitors" value={stats && formatCount(stats.visitors)}>
        {stats && <span title="The standard error: two estimates in three are this close to the true number">±{(stats.standard_error * 100).toFixed(1)}% std. error</span>}
      </Figure>
      <Figure name="Views" value={stats && formatCount(stats.views)}>{stats && (stats.starting_views ? "with starting values" : "exact")}</Figure>
      <Figure name="Views per visitor" value={stats?.visitors ? (stats.views / stats.visitors).toFixed(1) : undefined} />
      <Figure name="Online now" value={onlineNow === undefined ? undefined : formatCount(onlineNow)}>
        {onlineNow !== undefined && <span class={onlineNow ? "live on" : "live"}>{path || (busiest ? `most on ${busiest}` : "live")}</span>}
      </Figure>
    </div>
  );
}

/** What keeps the figures from being plain counts of the dates. */
function Caveats({ stats }: { stats: Stats }): VNode {
  const { overcounts, incomplete, kept_from: keptFrom, starting_views: starting = 0, series = [] } = stats;
  const uncharted = series.reduce((rest, { views }) => rest - views, stats.views - starting);
  return (
    <>
      {overcounts && <p class="notice">Some visits were counted without storage, where a visitor is new each day. Visitors over several days are therefore too high.</p>}
      {incomplete && keptFrom && (
        <p class="notice">
          Days before {formatDates(keptFrom, keptFrom)} are kept only as whole months, so{" "}
          {uncharted > 0 ? `the chart lacks ${formatCounted(uncharted, "view")} that the totals have. The totals include a month only if the dates hold all of its removed days.` : "some visits are missing here."}
        </p>
      )}
      {starting > 0 && <p class="notice plain">The totals include starting values of {formatCounted(starting, "view")}. Those have no dates, so the chart leaves them out.</p>}
    </>
  );
}

export function Overview({ site, query }: TabProps): VNode {
  const range = rangeOf(query, site.timezone, useLastDay(site));
  const path = query.path?.trim() ?? "";
  const params = { from: range.from, to: range.to, by: range.by, path };
  const stats = useResource<Stats>(siteEndpoint(site.id, "/stats", params), 15_000);
  const online = useResource<Online>(siteEndpoint(site.id, "/online"), 3000);
  // While a new series loads, the old one is still shown, and must keep its own period's labels.
  const shownBy = useRef<Range["by"]>(range.by);
  if (!stats.loading) shownBy.current = range.by;

  const { from, to } = range.from ? range : (stats.data ?? range);
  const actions = (
    <>
      <Toggle label="Period" choices={steps} chosen={range.by} choose={(by) => navigate(linkWith({ by }))} />
      <CsvButton what="the chart" name={[site.id, `by-${range.by}`, from, to, path]} endpoint={siteEndpoint(site.id, "/stats", { ...params, format: "csv", rest: "true" })} />
    </>
  );
  return (
    <div class="stack">
      <div class="toolbar">
        <RangePicker range={range} timeZone={site.timezone} />
        <span class="note">{from && to && range.preset !== "custom" && `${formatDates(from, to)} · `}{site.timezone}</span>
        <div class="filter">
          <Search label="Only a page, or /blog/*" value={query.path ?? ""} search={(text) => replaceQuery({ path: text })} />
          {path && <a class="button" href={linkWith({ path: undefined })}>All pages</a>}
        </div>
      </div>
      <div class="loaded" aria-busy={stats.loading}><Headline stats={stats.data} online={online.failure ? undefined : online.data} path={path} /></div>
      {stats.data && <Caveats stats={stats.data} />}
      <Card title={path ? `Visits to ${path}` : "Visits"} kind="charted" actions={actions}>
        <Loaded resource={stats}>
          {({ series, to: end }) => (series?.some(({ views }) => views > 0) ? <Chart title="Visitors and views" lines={lines} series={series} by={shownBy.current} to={end} /> : <NoVisits site={site} path={path} />)}
        </Loaded>
      </Card>
      <div class="breakdowns">
        {(["pages", "referrers", "events"] as const).map((kind) => <Breakdown key={kind} kind={kind} site={site} range={range} query={query} />)}
      </div>
    </div>
  );
}
