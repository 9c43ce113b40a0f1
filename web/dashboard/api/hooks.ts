// The states of a request, as hooks: one for reading and one for acting.

import { useEffect, useRef, useState } from "preact/hooks";

import { call } from "./client.ts";

export interface Reading<Answer> {
  /** The latest answer. While another route loads, it is that of the route before. */
  answer: Answer | undefined;
  failure: string | undefined;
  loading: boolean;
  reload: () => void;
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Reads a route, and again every refreshMs while the tab is in view. */
export function useReading<Answer>(route: string, refreshMs?: number): Reading<Answer> {
  const [state, setState] = useState<{ route?: string; answer?: Answer; failure?: string }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    const left = new AbortController();
    let timer: number | undefined;
    async function read(): Promise<void> {
      try {
        const answer = await call<Answer>("GET", route, undefined, left.signal);
        if (!left.signal.aborted) setState({ route, answer });
      } catch (error) {
        if (!left.signal.aborted) setState({ route, failure: messageOf(error) });
      }
      if (refreshMs && !left.signal.aborted) timer = setTimeout(refresh, refreshMs);
    }
    function refresh(): void {
      if (document.hidden) document.addEventListener("visibilitychange", refresh, { once: true, signal: left.signal });
      else void read();
    }
    void read();
    return () => {
      left.abort();
      clearTimeout(timer);
    };
  }, [route, refreshMs, round]);
  const loading = state.route !== route;
  function reload(): void {
    setState(({ answer }) => ({ answer }));
    setRound((count) => count + 1);
  }
  return { answer: state.answer, failure: loading ? undefined : state.failure, loading, reload };
}

export interface Action {
  busy: boolean;
  failure?: string;
  success?: string;
  /** Does the work, unless some is under way. What it returns is shown as the success. */
  run: (work: () => Promise<string | void>) => Promise<void>;
  clear: () => void;
}

export function useAction(): Action {
  const [state, setState] = useState<Pick<Action, "busy" | "failure" | "success">>({ busy: false });
  const running = useRef(false);
  async function run(work: () => Promise<string | void>): Promise<void> {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    try {
      setState({ busy: false, success: (await work()) ?? undefined });
    } catch (error) {
      setState({ busy: false, failure: messageOf(error) });
    }
    running.current = false;
  }
  return { ...state, run, clear: () => setState({ busy: running.current }) };
}
