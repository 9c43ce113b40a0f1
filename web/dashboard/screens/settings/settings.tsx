// A site's settings, and its deletion.

import type { VNode } from "preact";

import { call, siteEndpoint } from "../../api/client.ts";
import { formatDays } from "../../format/text.ts";
import { navigate } from "../../routing/route.ts";
import type { TabProps } from "../../routing/tab.ts";
import { Field, Form, type FormValues } from "../../ui/forms.tsx";
import { Card } from "../../ui/layout.tsx";
import { BasicFields, basicsOf } from "../../ui/site-fields.tsx";
import { Prefixes } from "./prefixes.tsx";
import { SigningSecret } from "./secret.tsx";

export function Settings(props: TabProps): VNode {
  const { site, changed } = props;
  async function save(patch: object): Promise<string> {
    await call("PUT", siteEndpoint(site.id), patch);
    changed();
    return "Saved";
  }
  function saveLimits(values: FormValues): Promise<string> {
    return save({
      query_parameters: values.list("query_parameters"),
      page_cap: Number(values.text("page_cap")),
      keep_days: Number(values.text("keep_days")),
      visit_budget: Number(values.text("visit_budget") || -1),
    });
  }
  function askToDropDays(values: FormValues): string | undefined {
    const days = Number(values.text("keep_days"));
    return days > 0 && days < (site.keep_days || Infinity) ? `Keep only the last ${formatDays(days)}, and older visits only by month?` : undefined;
  }
  async function remove(): Promise<void> {
    await call("DELETE", siteEndpoint(site.id));
    navigate("#/sites");
  }
  return (
    <div class="stack">
      <Card kind="split" title="General" note="Whose visits count, when a day starts, and who may see the figures.">
        <Form button="Save" submit={(values) => save(basicsOf(values))}><BasicFields site={site} /></Form>
      </Card>
      <Card kind="split" title="Pages and limits" note="What makes a page, and how much the site may store.">
        <Form button="Save" confirm={askToDropDays} submit={saveLimits}>
          <Field label="Query parameters" hint="Those that tell pages apart, separated by commas. All others are dropped from a page's address.">
            <input name="query_parameters" placeholder="p, id" defaultValue={site.query_parameters.join(", ")} />
          </Field>
          <div class="fields">
            <Field label="Page cap" hint="Further pages count as (other).">
              <input name="page_cap" type="number" required min={1} defaultValue={String(site.page_cap)} />
            </Field>
            <Field label="Days kept" hint="Older visits are kept by month.">
              <input name="keep_days" type="number" min={1} placeholder="For good" defaultValue={String(site.keep_days || "")} />
            </Field>
            <Field label="Views per address" hint="In a day. Empty means no limit.">
              <input name="visit_budget" type="number" min={0} placeholder="No limit" defaultValue={site.visit_budget < 0 ? "" : String(site.visit_budget)} />
            </Field>
          </div>
        </Form>
      </Card>
      <Card kind="split" title="Users" note="How signed-in users are named, and what they may do.">
        <Form button="Save" submit={(values) => save({ user_ids: values.text("user_ids"), users_may_undo: values.text("users_may_undo") !== "" })}>
          <Field label="User ids" hint="A whole number is used as the user's bit, with no dictionary. This is fixed once the site has a user.">
            <select name="user_ids">
              <option value="string" selected={site.user_ids === "string"}>Any text, such as a UUID</option>
              <option value="integer" selected={site.user_ids === "integer"}>Whole numbers below 2³²</option>
            </select>
          </Field>
          <label class="check">
            <input type="checkbox" name="users_may_undo" defaultChecked={site.users_may_undo} />
            <span>Users may undo a check-in <small>Their next one is then the day's first again, so leave this off if a check-in earns points.</small></span>
          </label>
        </Form>
      </Card>
      <SigningSecret site={site} />
      <Prefixes {...props} />
      <Card kind="split" title="Delete the site" note="Its settings go, and its visits are refused. Its keys stay: a new site with the same name finds the figures again.">
        <Form button="Delete the site" dangerous confirm={() => `Delete ${site.id}?`} submit={remove}>
          <Field label={`Type ${site.id} to confirm`}>
            <input name="confirmation" required autocomplete="off" pattern={site.id.replaceAll(".", "\\.")} />
          </Field>
        </Form>
      </Card>
    </div>
  );
}
