// The key prefixes that a site's pages may write to without a token.

import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { withQuery } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import type { KeyType, Prefix } from "../../api/responses.ts";
import { editSite } from "../../api/sites.ts";
import { checkedPrefix } from "../../format/prefixes.ts";
import { formatCount, formatDays } from "../../format/text.ts";
import type { TabProps } from "../../routing/tab.ts";
import { Field, Form, type FormValues } from "../../ui/forms.tsx";
import { typeNames } from "../../ui/key-types.ts";
import { Card } from "../../ui/layout.tsx";
import { describeRights, RightsFields, RightsForm, rightsOf } from "./prefix-rights.tsx";

const daySeconds = 86_400;

export function Prefixes({ site, changed }: TabProps): VNode {
  const removal = useAction();
  const [opened, open] = useState<string>();
  async function edit(change: (prefixes: Prefix[]) => Prefix[]): Promise<void> {
    await editSite(site.id, (current) => ({ public: change(current.public) }));
    changed();
  }
  async function add(values: FormValues): Promise<string> {
    const added = { prefix: checkedPrefix(values.text("prefix")), type: values.text("type") as KeyType, ttl_seconds: Number(values.text("days")) * daySeconds };
    await edit((prefixes) => [...prefixes, { ...added, ...rightsOf(values) }]);
    values.reset();
    return "Added";
  }
  const remove = (removed: string): Promise<void> => removal.run(() => edit((prefixes) => prefixes.filter(({ prefix }) => prefix !== removed)));
  return (
    <Card kind="split" title="Public prefixes" note="Through the SDK, the site's pages may write keys that start with these, and read their counts. Removing a prefix keeps its keys.">
      {site.public.length > 0 && (
        <ul class="rows prefixes">
          {site.public.map((row) => {
            const { prefix, type, max_keys: quota = 0, ttl_seconds: ttl } = row;
            return (
              <li key={prefix}>
                <span>
                  <a href={withQuery("#/keys", { prefix })}><code>{prefix}</code></a>
                  <small>{typeNames[type]}, up to {formatCount(quota)} keys, kept {ttl ? formatDays(ttl / daySeconds) : "for good"}</small>
                  <small>{describeRights(row)}</small>
                </span>
                <div class="actions">
                  <button type="button" aria-label={`Rights of ${prefix}`} aria-expanded={opened === prefix} onClick={() => open(opened === prefix ? undefined : prefix)}>Rights</button>
                  <button type="button" aria-label={`Remove ${prefix}`} onClick={() => remove(prefix)}>Remove</button>
                </div>
                {opened === prefix && <RightsForm prefix={row} edit={edit} />}
              </li>
            );
          })}
        </ul>
      )}
      {removal.failure && <p class="outcome failed" role="alert">{removal.failure}</p>}
      <Form button="Add the prefix" submit={add}>
        <div class="fields">
          <Field label="Prefix"><input name="prefix" required autocomplete="off" placeholder={`${site.id}:likes:`} /></Field>
          <Field label="Type">
            <select name="type">{Object.entries(typeNames).map(([type, name]) => <option key={type} value={type}>{name}</option>)}</select>
          </Field>
          <Field label="Days a key lives"><input name="days" type="number" min={1} placeholder="For good" /></Field>
        </div>
        <RightsFields />
      </Form>
    </Card>
  );
}
