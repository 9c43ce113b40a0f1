// Where the user is, kept in the URL's fragment: #/sites/blog/overview?range=7d.

import { useEffect, useState } from "preact/hooks";

import { type Query, withQuery } from "../api/client.ts";

export interface Place {
  path: string[];
  query: Record<string, string | undefined>;
}

function currentPlace(): Place {
  const [, path = "", query = ""] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { path: path.split("/").filter(Boolean), query: Object.fromEntries(new URLSearchParams(query)) };
}

export function usePlace(): Place {
  const [place, setPlace] = useState(currentPlace);
  useEffect(() => {
    const follow = (): void => setPlace(currentPlace());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return place;
}

/** The address of this page, with some of its query changed. */
export function linkWith(changes: Query): string {
  const { path, query } = currentPlace();
  return withQuery(`#/${path.join("/")}`, { ...query, ...changes });
}

export function go(address: string): void {
  location.hash = address;
}

/** Changes the query without a step in the history, as suits typing. */
export function amend(changes: Query): void {
  location.replace(linkWith(changes));
}
