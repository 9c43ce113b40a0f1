// The secret that a site's backend signs JWTs with. It is fetched only when the owner asks for it.

import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call, siteEndpoint } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import type { Secret, Site } from "../../api/responses.ts";
import { formatMoment } from "../../format/text.ts";
import { Snippet } from "../../ui/controls.tsx";
import { Field, Form, type FormValues } from "../../ui/forms.tsx";
import { Card } from "../../ui/layout.tsx";

const gracePeriods = [
  { seconds: 86_400, label: "For a day" },
  { seconds: 3600, label: "For an hour" },
  { seconds: 0, label: "No longer" },
];

export function SigningSecret({ site }: { site: Site }): VNode {
  const endpoint = siteEndpoint(site.id, "/secret");
  const [shown, show] = useState<Secret>();
  const revealing = useAction();
  const reveal = (): Promise<void> => revealing.run(async () => show(await call<Secret>("GET", endpoint)));
  async function rotate(values: FormValues): Promise<string> {
    show(await call<Secret>("POST", endpoint, { grace_seconds: Number(values.text("grace")) }));
    return "Rotated. Give the new secret to your backend.";
  }
  const confirmRotation = (values: FormValues): string =>
    values.text("grace") === "0" ? "Rotate the secret, and refuse every JWT signed with the old one at once?" : "Rotate the secret? Your backend will need the new one.";
  return (
    <Card kind="split" title="JWT secret" note="Your backend signs users in with it, by HS256. Whoever has it can act as any user, so keep it out of pages.">
      {site.identity_provider && <p><strong>Not in use:</strong> this site takes only the JWTs of its identity provider.</p>}
      <div class="actions">
        <button type="button" aria-disabled={revealing.busy} onClick={shown ? () => show(undefined) : reveal}>{shown ? "Hide the secret" : "Reveal the secret"}</button>
        {shown && (
          <span class="note">
            Made {formatMoment(shown.created)}.
            {shown.previous_until && Date.parse(shown.previous_until) > Date.now() && ` The old one stops working ${formatMoment(shown.previous_until).replace("just now", "within a minute")}.`}
          </span>
        )}
        {revealing.failure && <p class="outcome failed" role="alert">{revealing.failure}</p>}
      </div>
      {shown && <Snippet what="the secret" text={shown.secret} />}
      <Form button="Rotate the secret" dangerous confirm={confirmRotation} submit={rotate}>
        <div class="fields">
          <Field label="After rotating, accept the old one">
            <select name="grace">{gracePeriods.map(({ seconds, label }) => <option key={seconds} value={seconds}>{label}</option>)}</select>
          </Field>
        </div>
      </Form>
    </Card>
  );
}
