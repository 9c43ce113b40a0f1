// API tokens: the list, a new one, and revoking.

import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { sitePrefix } from "../../../sdk/keys.ts";
import { type ApiError, call } from "../../api/client.ts";
import { useResource } from "../../api/hooks.ts";
import type { Site, Token } from "../../api/responses.ts";
import { checkedPrefix } from "../../format/prefixes.ts";
import { formatMoment } from "../../format/text.ts";
import { Snippet } from "../../ui/controls.tsx";
import { Field, Form, type FormValues } from "../../ui/forms.tsx";
import { Card, Empty } from "../../ui/layout.tsx";
import { Loaded } from "../../ui/loading.tsx";

type Created = Token & { token: string };

function TokenRow({ token, revoke }: { token: Token; revoke: () => Promise<void> }): VNode {
  return (
    <li>
      <span>
        <b>{token.name}</b> <span class={token.write ? "label writes" : "label"}>{token.write ? "Read and write" : "Read only"}</span>
        <small class="scopes">{token.prefixes?.map((prefix) => <code key={prefix}>{prefix || "every key"}</code>)}</small>
        <small title={token.created}>Created {formatMoment(token.created)} · id {token.id}</small>
      </span>
      <Form button="Revoke" dangerous confirm={() => `Revoke “${token.name}”, and close its connections?`} submit={revoke} />
    </li>
  );
}

function ShownOnce({ created, done }: { created: Created; done: () => void }): VNode {
  const container = useRef<HTMLDivElement>(null);
  useEffect(() => container.current?.querySelector("button")?.focus(), [created]);
  return (
    <div ref={container} class="notice good stack" role="group" aria-label="The new token">
      <p><strong>Copy “{created.name}” now.</strong> The server keeps only its hash, so it cannot be shown again.</p>
      <Snippet what="the token" text={created.token} />
      <div class="actions"><button type="button" onClick={done}>Done</button></div>
    </div>
  );
}

export function Tokens(): VNode {
  const resource = useResource<{ tokens: Token[] | null }>("tokens", 5000);
  const sites = useResource<{ sites: Site[] | null }>("sites", 15_000).data?.sites;
  // Each stays until it is dismissed, so that making a second does not lose the first.
  const [newTokens, setNewTokens] = useState<Created[]>([]);
  const [outcome, setOutcome] = useState("");
  const status = useRef<HTMLParagraphElement>(null);
  /** The button that was pressed goes away, so the focus moves to the top of the page. */
  function dismiss(id: string, message: string): void {
    setNewTokens((tokens) => tokens.filter((token) => token.id !== id));
    setOutcome(message);
    status.current?.focus();
  }
  async function create(values: FormValues): Promise<void> {
    const prefixes = [values.text("site"), ...values.text("prefixes").split(/[\n,]/)].filter((text) => text.trim()).map(checkedPrefix);
    if (prefixes.length === 0) throw new Error("Choose a site, or give at least one key prefix");
    const created = await call<Created>("POST", "tokens", { name: values.text("name"), prefixes, write: values.text("write") !== "" });
    setNewTokens((tokens) => [...tokens, created]);
    setOutcome("");
    values.reset();
    resource.reload();
  }
  async function revoke({ id, name }: Token): Promise<void> {
    const revoked = await call("DELETE", `tokens/${encodeURIComponent(id)}`).catch((error: ApiError) => (error.status === 404 ? undefined : Promise.reject(error)));
    dismiss(id, revoked ? `Revoked “${name}”` : `“${name}” had already been revoked`);
    resource.reload();
  }
  return (
    <div class="stack">
      <div class="heading">
        <h1>API tokens</h1>
        <p ref={status} class="outcome" role="status" tabIndex={-1}>{outcome}</p>
      </div>
      {newTokens.map((created) => <ShownOnce key={created.id} created={created} done={() => dismiss(created.id, "")} />)}
      <Card kind="split" title="In use" note="Revoking a token takes effect at once.">
        <Loaded resource={resource}>
          {({ tokens }) =>
            tokens?.length ? <ul class="rows tokens">{tokens.map((token) => <TokenRow key={token.id} token={token} revoke={() => revoke(token)} />)}</ul> : <Empty title="No tokens yet" />}
        </Loaded>
      </Card>
      <Card kind="split" title="New token" note="For a backend or a script that should have less than the admin token.">
        <Form button="Create the token" submit={create}>
          <div class="fields">
            <Field label="Name"><input name="name" required autocomplete="off" placeholder="shop backend" /></Field>
            <Field label="Site" hint="Its reports, users and check-ins.">
              <select name="site">
                <option value="">None</option>
                {sites?.map(({ id }) => <option key={id} value={sitePrefix(id)}>{id}</option>)}
              </select>
            </Field>
          </div>
          <Field label="Key prefixes" hint="One a line, or with commas between. The token reaches the keys that start with these, and with * every key.">
            <textarea name="prefixes" rows={2} placeholder="shop:" />
          </Field>
          <label class="check">
            <input type="checkbox" name="write" />
            <span>May write <small>Without this, the token can only read.</small></span>
          </label>
        </Form>
      </Card>
    </div>
  );
}
