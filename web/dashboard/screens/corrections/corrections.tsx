// The owner's changes to what was counted: starting values, merged pages and discarded days.

import type { VNode } from "preact";

import { call, siteEndpoint } from "../../api/client.ts";
import { useAction, useResource } from "../../api/hooks.ts";
import type { Figures, Site } from "../../api/responses.ts";
import { formatDates, today } from "../../format/dates.ts";
import { formatCount } from "../../format/text.ts";
import type { TabProps } from "../../routing/tab.ts";
import { Field, Form, type FormValues } from "../../ui/forms.tsx";
import { Card } from "../../ui/layout.tsx";
import { Loaded } from "../../ui/loading.tsx";

type Starting = Figures & { path: string };

function StartingValues({ site }: { site: Site }): VNode {
  const endpoint = siteEndpoint(site.id, "/starting");
  const resource = useResource<{ starting: Starting[] | null }>(endpoint);
  const removal = useAction();
  const put = (values: Starting): Promise<void> => call("PUT", endpoint, values).then(resource.reload);
  async function set(values: FormValues): Promise<string> {
    await put({ path: values.text("path"), visitors: Number(values.text("visitors")), views: Number(values.text("views")) });
    values.reset();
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
      <Loaded resource={resource}>{({ starting }) => (starting?.length ? <ul class="rows">{starting.map(row)}</ul> : null)}</Loaded>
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
  const dayOf = (values: FormValues): string => formatDates(values.text("day"), values.text("day"));
  async function merge(values: FormValues): Promise<string> {
    await call("POST", siteEndpoint(site.id, "/merge"), { from: values.text("from"), into: values.text("into") });
    values.reset();
    return `Merged ${values.text("from")} into ${values.text("into")}`;
  }
  async function discard(values: FormValues): Promise<string> {
    await call("DELETE", siteEndpoint(site.id, `/days/${values.text("day")}`));
    values.reset();
    return `Discarded ${dayOf(values)}`;
  }
  return (
    <div class="stack">
      <StartingValues site={site} />
      <Card kind="split" title="Merge two pages" note="For a page that has moved. Someone who visited both counts once.">
        <Form button="Merge" dangerous confirm={(values) => `Merge ${values.text("from")} into ${values.text("into")}?`} submit={merge}>
          <div class="fields">
            <Field label="Old page"><input name="from" required placeholder="/old-address" /></Field>
            <Field label="New page"><input name="into" required placeholder="/new-address" /></Field>
          </div>
        </Form>
      </Card>
      <Card kind="split" title="Discard a day" note="For a day spoiled by spam or a test. The totals are rebuilt from the other days.">
        <Form button="Discard the day" dangerous confirm={(values) => `Discard all visits of ${dayOf(values)}?`} submit={discard}>
          <div class="fields">
            <Field label="Day"><input name="day" type="date" required max={today(site.timezone)} /></Field>
          </div>
        </Form>
      </Card>
    </div>
  );
}
