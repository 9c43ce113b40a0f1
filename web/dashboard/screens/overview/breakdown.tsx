// The table of a site's pages, referrers or events.

import type { VNode } from "preact";

import { siteEndpoint } from "../../api/client.ts";
import { useResource } from "../../api/hooks.ts";
import type { Figures, Site } from "../../api/responses.ts";
import type { Range } from "../../format/dates.ts";
import { formatCount } from "../../format/text.ts";
import { linkWith, replaceQuery, type Route } from "../../routing/route.ts";
import { CsvButton, Pager, Search } from "../../ui/controls.tsx";
import { Card, Empty } from "../../ui/layout.tsx";
import { Loaded } from "../../ui/loading.tsx";

const kinds = {
  pages: { title: "Pages", column: "Page", views: "Views", none: "Pages are listed here as they are visited." },
  referrers: { title: "Referrers", column: "Host", views: "Views", none: "Sites that send you visitors are listed here." },
  events: { title: "Events", column: "Event", views: "Times", none: "Named events that your pages send are listed here." },
};

type Kind = keyof typeof kinds;
type Row = Figures & { path?: string; host?: string; name?: string; online?: number };
type Listing = Partial<Record<Kind, Row[] | null>> & { total: number; starting_views?: number };

const pageSize = 10;

function Name({ row }: { row: Row }): VNode {
  const name = row.path ?? row.host ?? row.name;
  return (
    <span class="name">
      {row.path?.startsWith("/") ? (
        <a href={linkWith({ path: row.path })} title={name} onClick={() => scrollTo(0, 0)}>{name}</a>
      ) : (
        <span title={name}>{name}</span>
      )}
      {Boolean(row.online) && <small class="live on">{formatCount(row.online ?? 0)} online</small>}
    </span>
  );
}

export function Breakdown({ kind, site, range, query }: { kind: Kind; site: Site; range: Range; query: Route["query"] }): VNode {
  const { title, column, views, none } = kinds[kind];
  const search = query[`${kind}-search`] ?? "";
  const sort = query[`${kind}-sort`] === "views" ? "views" : "visitors";
  const offset = Math.max(0, Number.parseInt(query[`${kind}-offset`] ?? "", 10) || 0);
  const params = { from: range.from, to: range.to, search, sort };
  const resource = useResource<Listing>(siteEndpoint(site.id, `/${kind}`, { ...params, offset, limit: pageSize }), 60_000);
  const change = (name: string, value: string | number): void => replaceQuery({ [`${kind}-offset`]: undefined, [`${kind}-${name}`]: value || undefined });

  const heading = (measure: keyof Figures, label: string): VNode => (
    <th scope="col" class="number" aria-sort={sort === measure ? "descending" : undefined}>
      <button type="button" onClick={() => change("sort", measure)}>{label}</button>
    </th>
  );
  function table({ [kind]: rows, total, starting_views: starting }: Listing): VNode {
    if (!rows?.length) {
      if (total > 0) return <Empty title="The list ends before this row"><button type="button" onClick={() => change("offset", 0)}>Go to the top</button></Empty>;
      return search ? <Empty title={`No ${kind} match “${search}”`} /> : <Empty title={`No ${kind} in these dates`}><p>{none}</p></Empty>;
    }
    const most = Math.max(1, ...rows.map((row) => row[sort]));
    const end = offset + rows.length;
    return (
      <>
        <table>
          <thead><tr><th scope="col">{column}</th>{heading("visitors", "Visitors")}{heading("views", views)}</tr></thead>
          <tbody>
            {rows.map((row) => (
              <tr key={row.path ?? row.host ?? row.name} class={row.path && row.path === query.path ? "chosen" : undefined}>
                <th scope="row" class="share" style={{ "--share": `${(100 * row[sort]) / most}%` }}><Name row={row} /></th>
                <td class="number">{formatCount(row.visitors)}</td>
                <td class="number">{formatCount(row.views)}</td>
              </tr>
            ))}
          </tbody>
        </table>
        {starting && <p class="note">These include starting values.</p>}
        <Pager
          summary={`${formatCount(offset + 1)}–${formatCount(end)} of ${formatCount(total)}`}
          back={offset > 0 ? () => change("offset", Math.max(0, offset - pageSize)) : undefined}
          next={end < total ? () => change("offset", end) : undefined}
        />
      </>
    );
  }
  const actions = (
    <>
      <Search label={`Search ${kind}`} placeholder="Search" value={search} search={(text) => change("search", text)} />
      <CsvButton what={kind} name={[site.id, kind, range.from || "all-time", range.to, search]} endpoint={siteEndpoint(site.id, `/${kind}`, { ...params, format: "csv" })} />
    </>
  );
  return (
    <Card title={title} kind={kind} actions={actions} note={query.path && kind !== "pages" && "For the whole site, not only the chosen pages."}>
      <Loaded resource={resource}>{table}</Loaded>
    </Card>
  );
}
