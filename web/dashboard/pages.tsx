// Which page each address shows. A new page is a component and a row in one of the two tables.

import type { ComponentType, VNode } from "preact";
import { useEffect } from "preact/hooks";

import type { Site } from "./answers.ts";
import { Corrections } from "./corrections.tsx";
import { Install } from "./install.tsx";
import { Keys } from "./keys.tsx";
import { Overview } from "./overview.tsx";
import { Empty, GeneratedLabel, Loaded } from "./parts.tsx";
import type { Place } from "./place.ts";
import { useReading } from "./requests.ts";
import { siteRoute } from "./server.ts";
import { Settings } from "./settings.tsx";
import { NewSite, Sites } from "./sites.tsx";
import { StatusPage } from "./status.tsx";
import { Tokens } from "./tokens.tsx";
import { Users } from "./users.tsx";

export interface TabProps {
  site: Site;
  query: Place["query"];
  /** Reads the site again, after a change to its settings. */
  changed: () => void;
}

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
