// A site's figures: the headline, the chart and the tables.

import type { VNode } from "preact";
import { useRef } from "preact/hooks";

import { siteEndpoint } from "../../api/client.ts";
import { useResource } from "../../api/hooks.ts";
import type { Online, Site, Stats } from "../../api/responses.ts";
import { formatDates, type Range, rangeOf, steps } from "../../format/dates.ts";
import { formatCount } from "../../format/text.ts";
import { linkWith, navigate, replaceQuery } from "../../routing/route.ts";
import type { TabProps } from "../../routing/tab.ts";
import { Chart, type Line } from "../../ui/chart.tsx";
import { CsvButton, Search, Toggle } from "../../ui/controls.tsx";
import { Card, Empty, Figure } from "../../ui/layout.tsx";
import { Loaded } from "../../ui/loading.tsx";
import { RangePicker } from "../../ui/range-picker.tsx";
import { Breakdown } from "./breakdown.tsx";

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
      <Figure name="Views" value={stats && formatCount(stats.views)}>{stats && "exact"}</Figure>
      <Figure name="Views per visitor" value={stats?.visitors ? (stats.views / stats.visitors).toFixed(1) : undefined} />
      <Figure name="Online now" value={onlineNow === undefined ? undefined : formatCount(onlineNow)}>
        {onlineNow !== undefined && <span class={onlineNow ? "live on" : "live"}>{path || (busiest ? `most on ${busiest}` : "live")}</span>}
      </Figure>
    </div>
  );
}

/** Tells a site that has never had a visit from one whose visits are on other dates. */
function NoVisits({ site, path }: { site: Site; path: string }): VNode {
  const allTime = useResource<Stats>(siteEndpoint(site.id, "/stats", { path }));
  function advice({ from, to, views }: Stats): VNode {
    if (views > 0 && from) {
      return (
        <Empty title="No visits in these dates">
          <a class="button" href={linkWith({ from, to, range: undefined, by: undefined })}>Show {formatDates(from, to)}</a>
        </Empty>
      );
    }
    if (path) return <Empty title={`No visits to ${path}`}><p>Give a whole path, or end it with * for all that start so.</p></Empty>;
    return <Empty title="No visits yet"><a class="button primary" href={`#/sites/${site.id}/install`}>Install the tag</a></Empty>;
  }
  return <Loaded resource={allTime}>{advice}</Loaded>;
}

export function Overview({ site, query }: TabProps): VNode {
  const range = rangeOf(query, site.timezone);
  const path = query.path ?? "";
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
      <CsvButton what="the chart" name={`${site.id}-by-${range.by}.csv`} endpoint={siteEndpoint(site.id, "/stats", { ...params, format: "csv" })} />
    </>
  );
  return (
    <div class="stack">
      <div class="toolbar">
        <RangePicker range={range} timeZone={site.timezone} />
        <span class="note">{from && to && range.preset !== "custom" && `${formatDates(from, to)} · `}{site.timezone}</span>
        <div class="filter">
          <Search label="Only a page, or /blog/*" value={path} search={(text) => replaceQuery({ path: text })} />
          {path && <a class="button" href={linkWith({ path: undefined })}>All pages</a>}
        </div>
      </div>
      <div class="loaded" aria-busy={stats.loading}><Headline stats={stats.data} online={online.data} path={path} /></div>
      {stats.data?.overcounts && (
        <p class="notice">Some visits were counted without storage, where a visitor is new each day. Visitors over several days are therefore too high.</p>
      )}
      {stats.data?.incomplete && stats.data.kept_from && (
        <p class="notice">Days before {formatDates(stats.data.kept_from, stats.data.kept_from)} are kept only as whole months, so some visits are missing here.</p>
      )}
      <Card title={path ? `Visits to ${path}` : "Visits"} kind="charted" actions={actions}>
        <Loaded resource={stats}>
          {({ series }) => (series?.some(({ views }) => views > 0) ? <Chart title="Visitors and views" lines={lines} series={series} by={shownBy.current} /> : <NoVisits site={site} path={path} />)}
        </Loaded>
      </Card>
      <div class="breakdowns">
        {(["pages", "referrers", "events"] as const).map((kind) => <Breakdown key={kind} kind={kind} site={site} range={range} query={query} />)}
      </div>
    </div>
  );
}
