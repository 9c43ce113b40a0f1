// How the server is doing.

import type { VNode } from "preact";

import { useResource } from "../../api/hooks.ts";
import type { ServerStatus } from "../../api/responses.ts";
import { asSentence, formatCount, formatSize } from "../../format/text.ts";
import { Card, Empty, Figure } from "../../ui/layout.tsx";
import { Loaded } from "../../ui/loading.tsx";

const refreshMs = 3000;
const doorNames: Record<string, string> = { http: "HTTP", sync: "Sync", redis: "Redis" };

/** In the unit that --memory is usually given in. */
const formatMemory = (bytes: number): string => `${formatCount(Math.round(bytes / 2 ** 20))} MiB`;
const formatLatency = (seconds: number): string => `${formatCount(Number((seconds * 1000).toPrecision(2)))} ms`;

function formatUptime(seconds: number): string {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 24) return `${Math.floor(hours / 24)} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min` : `${seconds} s`;
}

function Counts({ title, note, rows }: { title: string; note: string; rows: [string, number | undefined][] }): VNode {
  return (
    <Card title={title} note={note}>
      <table>
        <tbody>
          {rows.map(([name, count]) => <tr key={name}><th scope="row">{name}</th><td class="number">{count === undefined ? "off" : formatCount(count)}</td></tr>)}
        </tbody>
      </table>
    </Card>
  );
}

function Refusals({ refusals }: Pick<ServerStatus, "refusals">): VNode {
  return (
    <Card title="Refusals" note="Since the start, by reason.">
      {refusals.length === 0 ? <Empty title="Nothing has been refused" /> : (
        <table>
          <thead>
            <tr><th scope="col">Reason</th><th scope="col" class="number">Door</th><th scope="col" class="number">Count</th></tr>
          </thead>
          <tbody>
            {refusals.toSorted((a, b) => b.count - a.count).map(({ door, reason, count }) => (
              <tr key={door + reason}><th scope="row"><code>{reason}</code></th><td class="number">{doorNames[door]}</td><td class="number">{formatCount(count)}</td></tr>
            ))}
          </tbody>
        </table>
      )}
    </Card>
  );
}

function StoreFigures({ keys, disk_bytes, memory, sync }: ServerStatus): VNode {
  return (
    <>
      <Figure name="Keys" value={formatCount(keys)}>{formatSize(memory.key_bytes)} in memory</Figure>
      <Figure name="Disk" value={formatSize(disk_bytes)}>without the journal</Figure>
      <Figure name="Disk sync" value={sync.count ? formatLatency(sync.mean_seconds) : undefined}>
        {sync.count ? "on average" : "no writes yet"}{sync.p99_seconds !== null && `; 99% within ${formatLatency(sync.p99_seconds)}`}
      </Figure>
    </>
  );
}

function EngineFigures({ round_trips, commands }: { round_trips: number; commands: number }): VNode {
  return (
    <>
      <Figure name="Round trips" value={formatCount(round_trips)}>to the engine, since the start</Figure>
      <Figure name="Commands" value={formatCount(commands)}>in those round trips</Figure>
    </>
  );
}

function Report({ status, answering }: { status: ServerStatus; answering: boolean }): VNode {
  const { memory, engine, connections, batches } = status;
  return (
    <div class="stack">
      <p class={answering && status.ready ? "notice good" : "notice failed"} role="status">
        <strong>{answering ? (status.ready ? "Ready." : "Not ready.") : "Not answering."}</strong> {status.reason && `${asSentence(status.reason)}. `}
        Version {status.version}, up for {formatUptime(status.uptime_seconds)}{!answering && " at its last answer"}.
        {engine && " The data is in Redis or Valkey, and these figures are of this server alone."}
      </p>
      <div class="figures">
        <Figure name="Memory" value={memory.resident_bytes === null ? undefined : formatMemory(memory.resident_bytes)}>of {formatMemory(memory.budget_bytes)}</Figure>
        {engine ? <EngineFigures {...engine} /> : <StoreFigures {...status} />}
      </div>
      <div class="breakdowns">
        <Counts title="Connections" note="Open now." rows={[["Websockets", connections.sync], ["HTTP", connections.http], ["Redis", connections.redis]]} />
        <Counts title="Batches" note="From the tag and the SDKs, since the start." rows={[["Applied", batches.applied], ["Already applied", batches.repeated], ["Told to try again", batches.deferred]]} />
        <Refusals refusals={status.refusals} />
        {!engine && <Counts title="Keys in memory" note="Since the start. Many reads from disk call for more memory." rows={[["Evicted", status.evictions], ["Read from disk", status.cold_reads]]} />}
      </div>
    </div>
  );
}

export function StatusPage(): VNode {
  const resource = useResource<ServerStatus>("status", refreshMs);
  return (
    <div class="stack">
      <div class="heading"><h1>Status</h1></div>
      <Loaded resource={resource}>{(status) => <Report status={status} answering={!resource.failure} />}</Loaded>
    </div>
  );
}
