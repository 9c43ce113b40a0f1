// The identity provider whose JWTs sign a site's users in.

import type { VNode } from "preact";

import type { Site } from "../../api/responses.ts";
import type { TabProps } from "../../routing/tab.ts";
import { Field, type FormValues } from "../../ui/forms.tsx";
import { Card } from "../../ui/layout.tsx";
import { SettingsForm } from "./form.tsx";

function providerOf(values: FormValues): Partial<Site> {
  const provider = { jwks_url: values.text("jwks_url"), issuer: values.text("issuer"), audience: values.text("audience") };
  const filled = Object.values(provider).filter(Boolean).length;
  if (filled === 1 || filled === 2) throw new Error("Fill in all three fields, or empty all three to use the JWT secret.");
  return { identity_provider: filled ? provider : null };
}

export function IdentityProvider(props: TabProps): VNode {
  return (
    <Card kind="split" title="Identity provider" note="Sign users in with the JWTs of a provider such as Auth0, Firebase or Keycloak. The JWT secret then signs nobody in, until you empty these fields. A change makes everyone who is signed in get a new JWT.">
      <SettingsForm {...props} read={providerOf}>
        {({ identity_provider: provider }) => (
          <>
            <Field label="JWKS address" hint="Where the provider publishes its keys, by https.">
              <input name="jwks_url" type="url" autocomplete="off" placeholder="https://id.example.com/.well-known/jwks.json" defaultValue={provider?.jwks_url ?? ""} />
            </Field>
            <div class="fields">
              <Field label="Issuer" hint="Exactly as in a JWT's iss, with any final slash.">
                <input name="issuer" autocomplete="off" defaultValue={provider?.issuer ?? ""} />
              </Field>
              <Field label="Audience" hint="What a JWT's aud must be or contain.">
                <input name="audience" autocomplete="off" defaultValue={provider?.audience ?? ""} />
              </Field>
            </div>
          </>
        )}
      </SettingsForm>
    </Card>
  );
}
