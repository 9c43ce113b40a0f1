// The owner's changes to what was counted: starting values, merged pages and discarded days.

import type { VNode } from "preact";

import { call, siteRoute } from "../../api/client.ts";
import { useAction, useReading } from "../../api/hooks.ts";
import type { Figures, Site } from "../../api/responses.ts";
import { formatDates, today } from "../../format/dates.ts";
import { formatCount } from "../../format/text.ts";
import type { TabProps } from "../../routing/tab.ts";
import { type Entries, Field, Form } from "../../ui/forms.tsx";
import { Card } from "../../ui/layout.tsx";
import { Loaded } from "../../ui/loading.tsx";

type Starting = Figures & { path: string };

function StartingValues({ site }: { site: Site }): VNode {
  const route = siteRoute(site.id, "/starting");
  const reading = useReading<{ starting: Starting[] | null }>(route);
  const removal = useAction();
  const put = (values: Starting): Promise<void> => call("PUT", route, values).then(reading.reload);
  async function set(entries: Entries): Promise<string> {
    await put({ path: entries.text("path"), visitors: Number(entries.text("visitors")), views: Number(entries.text("views")) });
    entries.reset();
    return "Saved";
  }
  const row = ({ path, visitors, views }: Starting): VNode => (
    <li key={path}>
      <span>
        {path ? <code>{path}</code> : "The whole site"}
        <small>{formatCount(visitors)} visitors, {formatCount(views)} views</small>
      </span>
      <button type="button" aria-label={`Remove the starting values of ${path || "the site"}`} onClick={() => removal.run(() => put({ path, visitors: 0, views: 0 }))}>Remove</button>
    </li>
  );
  return (
    <Card kind="split" title="Starting values" note="Totals from an earlier counter. They are added to the all-time counts on pages and badges.">
      <Loaded reading={reading}>{({ starting }) => (starting?.length ? <ul class="rows">{starting.map(row)}</ul> : null)}</Loaded>
      {removal.failure && <p class="outcome failed" role="alert">{removal.failure}</p>}
      <Form button="Set the values" submit={set}>
        <div class="fields">
          <Field label="Page"><input name="path" placeholder="The whole site" /></Field>
          <Field label="Visitors"><input name="visitors" type="number" required min={0} /></Field>
          <Field label="Views"><input name="views" type="number" required min={0} /></Field>
        </div>
      </Form>
    </Card>
  );
}

export function Corrections({ site }: TabProps): VNode {
  const dayOf = (entries: Entries): string => formatDates(entries.text("day"), entries.text("day"));
  async function merge(entries: Entries): Promise<string> {
    await call("POST", siteRoute(site.id, "/merge"), { from: entries.text("from"), into: entries.text("into") });
    entries.reset();
    return `Merged ${entries.text("from")} into ${entries.text("into")}`;
  }
  async function discard(entries: Entries): Promise<string> {
    await call("DELETE", siteRoute(site.id, `/days/${entries.text("day")}`));
    entries.reset();
    return `Discarded ${dayOf(entries)}`;
  }
  return (
    <div class="stack">
      <StartingValues site={site} />
      <Card kind="split" title="Merge two pages" note="For a page that has moved. Someone who visited both counts once.">
        <Form button="Merge" dangerous confirm={(entries) => `Merge ${entries.text("from")} into ${entries.text("into")}?`} submit={merge}>
          <div class="fields">
            <Field label="Old page"><input name="from" required placeholder="/old-address" /></Field>
            <Field label="New page"><input name="into" required placeholder="/new-address" /></Field>
          </div>
        </Form>
      </Card>
      <Card kind="split" title="Discard a day" note="For a day spoiled by spam or a test. The totals are rebuilt from the other days.">
        <Form button="Discard the day" dangerous confirm={(entries) => `Discard all visits of ${dayOf(entries)}?`} submit={discard}>
          <div class="fields">
            <Field label="Day"><input name="day" type="date" required max={today(site.timezone)} /></Field>
          </div>
        </Form>
      </Card>
    </div>
  );
}
