// Which page each address shows. A new page is a component and a row in one of the two tables.

import type { ComponentType, VNode } from "preact";
import { useEffect } from "preact/hooks";

import { siteEndpoint, withQuery } from "./api/client.ts";
import { useResource } from "./api/hooks.ts";
import type { Site } from "./api/responses.ts";
import type { Route } from "./routing/route.ts";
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
export const sections: Page<Route>[] = [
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

function SitePage({ id, route }: { id: string; route: Route }): VNode {
  const resource = useResource<Site>(siteEndpoint(id), 15_000);
  const tab = tabs.find((each) => each.id === (route.path[2] ?? "overview"));
  useTitle(tab?.title, id);
  return (
    <>
      <div class="heading">
        <h1>{id}</h1>
        {resource.data && <GeneratedLabel site={resource.data} />}
        <nav class="tabs" aria-label="Site">
          {tabs.map((each) => (
            <a key={each.id} href={withQuery(`#/sites/${id}/${each.id}`, route.query)} aria-current={each === tab ? "page" : undefined}>{each.title}</a>
          ))}
        </nav>
      </div>
      <Loaded resource={resource}>{(site) => (tab ? <tab.Content site={site} query={route.query} changed={resource.reload} /> : <Missing />)}</Loaded>
    </>
  );
}

function SectionPage({ route }: { route: Route }): VNode {
  const section = sections.find(({ id }) => id === (route.path[0] ?? "sites"));
  useTitle(section?.title);
  return section ? <section.Content {...route} /> : <Missing />;
}

export function CurrentPage({ route }: { route: Route }): VNode {
  const [section, site] = route.path;
  return section === "sites" && site ? <SitePage key={site} id={site} route={route} /> : <SectionPage route={route} />;
}
