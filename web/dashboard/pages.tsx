// Which page each address shows. A new page is a component and a row in one of the two tables.

import type { ComponentType, VNode } from "preact";
import { useEffect } from "preact/hooks";

import { siteRoute } from "./api/client.ts";
import { useReading } from "./api/hooks.ts";
import type { Site } from "./api/responses.ts";
import type { Place } from "./routing/route.ts";
import type { TabProps } from "./routing/tab.ts";
import { Corrections } from "./screens/corrections/corrections.tsx";
import { Install } from "./screens/install/install.tsx";
import { Keys } from "./screens/keys/keys.tsx";
import { Overview } from "./screens/overview/overview.tsx";
import { Settings } from "./screens/settings/settings.tsx";
import { NewSite, Sites } from "./screens/sites/sites.tsx";
import { StatusPage } from "./screens/status/status.tsx";
import { Tokens } from "./screens/tokens/tokens.tsx";
import { Users } from "./screens/users/users.tsx";
import { Empty, GeneratedLabel } from "./ui/layout.tsx";
import { Loaded } from "./ui/loading.tsx";

interface Page<Props> {
  id: string;
  title: string;
  Content: ComponentType<Props>;
}

/** The pages at #/ID, in the order of the top bar. */
export const sections: Page<Place>[] = [
  { id: "sites", title: "Sites", Content: ({ query }) => ("new" in query ? <NewSite /> : <Sites />) },
  { id: "keys", title: "Keys", Content: Keys },
  { id: "tokens", title: "API tokens", Content: Tokens },
  { id: "status", title: "Status", Content: StatusPage },
];

/** The pages at #/sites/SITE/ID, in the order of their tabs. */
const tabs: Page<TabProps>[] = [
  { id: "overview", title: "Overview", Content: Overview },
  { id: "users", title: "Users", Content: Users },
  { id: "install", title: "Install", Content: Install },
  { id: "settings", title: "Settings", Content: Settings },
  { id: "corrections", title: "Corrections", Content: Corrections },
];

function useTitle(...parts: (string | undefined)[]): void {
  const title = [...parts, "Headcount"].filter(Boolean).join(" · ");
  useEffect(() => {
    document.title = title;
    return () => void (document.title = "Headcount");
  }, [title]);
}

function Missing(): VNode {
  return <Empty title="There is no such page"><a href="#/sites">Go to the sites</a></Empty>;
}

function SitePage({ id, place }: { id: string; place: Place }): VNode {
  const reading = useReading<Site>(siteRoute(id));
  const tab = tabs.find((each) => each.id === (place.path[2] ?? "overview"));
  useTitle(tab?.title, id);
  return (
    <>
      <div class="heading">
        <h1>{id}</h1>
        {reading.answer && <GeneratedLabel site={reading.answer} />}
        <nav class="tabs" aria-label="Site">
          {tabs.map((each) => (
            <a key={each.id} href={`#/sites/${id}/${each.id}`} aria-current={each === tab ? "page" : undefined}>{each.title}</a>
          ))}
        </nav>
      </div>
      <Loaded reading={reading}>{(site) => (tab ? <tab.Content site={site} query={place.query} changed={reading.reload} /> : <Missing />)}</Loaded>
    </>
  );
}

function SectionPage({ place }: { place: Place }): VNode {
  const section = sections.find(({ id }) => id === (place.path[0] ?? "sites"));
  useTitle(section?.title);
  return section ? <section.Content {...place} /> : <Missing />;
}

export function CurrentPage({ place }: { place: Place }): VNode {
  const [section, site] = place.path;
  return section === "sites" && site ? <SitePage key={site} id={site} place={place} /> : <SectionPage place={place} />;
}
