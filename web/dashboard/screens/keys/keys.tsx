// The key browser.

import type { VNode } from "preact";
import { useRef } from "preact/hooks";

import { withQuery } from "../../api/client.ts";
import { useResource } from "../../api/hooks.ts";
import type { Key } from "../../api/responses.ts";
import { typedPrefix } from "../../format/prefixes.ts";
import { formatCount, formatMoment, formatSize } from "../../format/text.ts";
import { linkWith, navigate, replaceQuery, type Route } from "../../routing/route.ts";
import { Pager, Search } from "../../ui/controls.tsx";
import { typeNames } from "../../ui/key-types.ts";
import { Empty } from "../../ui/layout.tsx";
import { Loaded } from "../../ui/loading.tsx";

interface Listing {
  keys: Key[];
  next: string | null;
}

const pageSize = 25;

function KeyRow({ info }: { info: Key }): VNode {
  return (
    <tr>
      <th scope="row">
        <code>{info.key}</code>
        {info.key_base64 && <small>Not UTF-8. In base64: {info.key_base64}</small>}
        {info.expires_at && (
          <small title={info.expires_at_ms_text ?? info.expires_at}>
            Expires {info.expires_at_ms_text ? "after the year 9999" : formatMoment(info.expires_at).replace("just now", "within a minute")}
          </small>
        )}
      </th>
      <td><span class={`label ${info.type}`}>{typeNames[info.type]}</span></td>
      <td class="number">{formatCount(BigInt(info.count_text ?? info.count))}</td>
      <td class="number">{formatSize(info.size)}</td>
    </tr>
  );
}

export function Keys({ query }: Route): VNode {
  const { prefix = "", after = "" } = query;
  const resource = useResource<Listing>(withQuery("keys", { prefix: typedPrefix(prefix), after, limit: pageSize }), 5000);
  // Cursors only go forward, so each page's predecessor is remembered. After a reload, the back button goes to the first page.
  const cursorBefore = useRef(new Map<string, string>()).current;
  function advance(next: string): void {
    if (next !== after) cursorBefore.set(prefix + next, after);
    navigate(linkWith({ after: next }));
  }
  function table({ keys, next }: Listing): VNode {
    if (keys.length === 0 && !after) {
      return prefix ? <Empty title={`No keys start with “${typedPrefix(prefix)}”`} /> : <Empty title="No keys yet"><p>Visits, the SDK, the HTTP API and Redis clients all write here.</p></Empty>;
    }
    const before = cursorBefore.get(prefix + after);
    return (
      <>
        <table class="keys">
          <thead>
            <tr><th scope="col">Key</th><th scope="col">Type</th><th scope="col" class="number">Count</th><th scope="col" class="number">Size</th></tr>
          </thead>
          <tbody>{keys.map((info) => <KeyRow key={info.key_base64 ?? info.key} info={info} />)}</tbody>
        </table>
        <Pager
          summary={`${keys.length} ${keys.length === 1 ? "key" : "keys"}${next || after ? " on this page" : ""}`}
          backLabel={after && before === undefined ? "First" : "Previous"}
          back={after ? () => navigate(linkWith({ after: before })) : undefined}
          next={next ? () => advance(next) : undefined}
        />
      </>
    );
  }
  return (
    <div class="stack">
      <div class="heading">
        <h1>Keys</h1>
        <div class="filter"><Search label="Keys that start with" value={prefix} search={(text) => replaceQuery({ prefix: text, after: undefined })} /></div>
      </div>
      <div class="card"><Loaded resource={resource}>{table}</Loaded></div>
      <p class="note">A HyperLogLog's count is an estimate, and a bitmap's is its number of set bits. Size is about what a key takes in memory.</p>
    </div>
  );
}
