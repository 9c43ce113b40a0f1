// Hooks that track a request: useResource loads data, and useAction changes it.

import { useEffect, useRef, useState } from "preact/hooks";

import { call } from "./client.ts";

export interface Resource<Data> {
  /** The latest response. While a new endpoint loads, it is still that of the previous one. */
  data: Data | undefined;
  failure: string | undefined;
  loading: boolean;
  reload: () => void;
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Loads an endpoint, and polls it every refreshMs while the tab is visible. */
export function useResource<Data>(endpoint: string, refreshMs?: number): Resource<Data> {
  const [state, setState] = useState<{ endpoint?: string; data?: Data; failure?: string }>({});
  const [reloads, setReloads] = useState(0);
  useEffect(() => {
    const cancelled = new AbortController();
    let timer: number | undefined;
    async function load(): Promise<void> {
      try {
        const data = await call<Data>("GET", endpoint, undefined, cancelled.signal);
        if (!cancelled.signal.aborted) setState({ endpoint, data });
      } catch (error) {
        if (!cancelled.signal.aborted) setState({ endpoint, failure: messageOf(error) });
      }
      if (refreshMs && !cancelled.signal.aborted) timer = setTimeout(refresh, refreshMs);
    }
    function refresh(): void {
      if (document.hidden) document.addEventListener("visibilitychange", refresh, { once: true, signal: cancelled.signal });
      else void load();
    }
    void load();
    return () => {
      cancelled.abort();
      clearTimeout(timer);
    };
  }, [endpoint, refreshMs, reloads]);
  const loading = state.endpoint !== endpoint;
  function reload(): void {
    setState(({ data }) => ({ data }));
    setReloads((count) => count + 1);
  }
  return { data: state.data, failure: loading ? undefined : state.failure, loading, reload };
}

export interface Action {
  busy: boolean;
  failure?: string;
  success?: string;
  /** Runs work, unless an earlier run has not finished. Its result becomes the success message. */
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
