// What a screen shows while a request loads, and after it fails.

import type { ComponentChildren, VNode } from "preact";

import type { Resource } from "../api/hooks.ts";

export function Failure({ message, retry }: { message: string; retry: () => void }): VNode {
  return (
    <div class="empty failed" role="alert">
      <strong>This could not be loaded</strong>
      <p>{message}</p>
      <button type="button" onClick={retry}>Try again</button>
    </div>
  );
}

export function Skeleton(): VNode {
  return <div class="skeleton" role="status" aria-label="Loading"><i /><i /><i /></div>;
}

/** Shows a resource's data, or that it is loading or has failed. */
export function Loaded<Data>({ resource, children }: { resource: Resource<Data>; children: (data: Data) => ComponentChildren }): VNode {
  if (resource.failure) return <Failure message={resource.failure} retry={resource.reload} />;
  if (resource.data === undefined) return <Skeleton />;
  return <div class="loaded" aria-busy={resource.loading}>{children(resource.data)}</div>;
}
