import type { VNode } from "preact";

import { presets, type Range, today } from "../format/dates.ts";
import { linkWith, navigate } from "../routing/route.ts";

/** Other dates give other rows, so each table goes back to its first page. */
const resetOffsets = { "pages-offset": undefined, "referrers-offset": undefined, "events-offset": undefined };

export function RangePicker({ range, timeZone }: { range: Range; timeZone: string }): VNode {
  function choose(preset: string): void {
    const now = today(timeZone);
    const dates = preset === "custom" ? { range: undefined, from: range.from || now, to: range.to || now } : { range: preset, from: undefined, to: undefined };
    navigate(linkWith({ ...dates, ...resetOffsets, by: undefined }));
  }
  function apply(event: Event): void {
    event.preventDefault();
    const [from, to] = [...new FormData(event.currentTarget as HTMLFormElement).values()].map(String).toSorted();
    navigate(linkWith({ from, to, ...resetOffsets }));
  }
  return (
    <>
      <select aria-label="Dates" value={range.preset} onChange={(event) => choose(event.currentTarget.value)}>
        {presets.map(({ id, label }) => <option key={id} value={id}>{label}</option>)}
        <option value="custom">Custom dates</option>
      </select>
      {range.preset === "custom" && (
        <form class="dates" onSubmit={apply}>
          <input key={`from ${range.from}`} type="date" name="from" aria-label="First day" required max="9999-12-31" defaultValue={range.from} />
          <input key={`to ${range.to}`} type="date" name="to" aria-label="Last day" required max="9999-12-31" defaultValue={range.to} />
          <button>Apply</button>
        </form>
      )}
    </>
  );
}
