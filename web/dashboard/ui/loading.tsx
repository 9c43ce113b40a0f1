// What a screen shows while a request loads, and after it fails.

import type { ComponentChildren, VNode } from "preact";

import type { Reading } from "../api/hooks.ts";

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

/** Shows a reading's answer, or that it is loading or has failed. */
export function Loaded<Answer>({ reading, children }: { reading: Reading<Answer>; children: (answer: Answer) => ComponentChildren }): VNode {
  if (reading.failure) return <Failure message={reading.failure} retry={reading.reload} />;
  if (reading.answer === undefined) return <Skeleton />;
  return <div class="loaded" aria-busy={reading.loading}>{children(reading.answer)}</div>;
}
