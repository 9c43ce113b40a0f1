// The settings that a new site and an existing one both ask for.

import type { VNode } from "preact";

import type { Site } from "../api/responses.ts";
import { Field, type FormValues } from "./forms.tsx";

export type Basics = Pick<Site, "origins" | "timezone" | "public_counts">;

export function basicsOf(values: FormValues): Basics {
  return { origins: values.list("origins"), timezone: values.text("timezone"), public_counts: values.text("public_counts") !== "" };
}

export function BasicFields({ site }: { site: Basics }): VNode {
  return (
    <>
      <Field label="Origins" hint="Where the site's pages are served, one a line. Visits from anywhere else are refused.">
        <textarea name="origins" rows={2} placeholder="https://example.com" defaultValue={site.origins.join("\n")} />
      </Field>
      <Field label="Time zone" hint="Days start at midnight in this zone. A change leaves past days as they are.">
        <input name="timezone" list="time-zones" required autocomplete="off" defaultValue={site.timezone} />
      </Field>
      <datalist id="time-zones">
        {Intl.supportedValuesOf("timeZone").map((zone) => <option key={zone} value={zone} />)}
      </datalist>
      <label class="check">
        <input type="checkbox" name="public_counts" defaultChecked={site.public_counts} />
        <span>Public counts <small>Anyone may read the site's visitors, views and who is online, as numbers. Counts on the page and badges need this.</small></span>
      </label>
    </>
  );
}
