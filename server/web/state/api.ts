import { useEffect, useRef, useState } from 'preact/hooks';

const token = new URLSearchParams(location.search).get('token') ?? '';

class WebRequestError extends Error {
  /** The HTTP status, or 0 if the server did not respond. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export const toWebRequestError = (error: unknown): WebRequestError =>
  error instanceof WebRequestError ? error : new WebRequestError(500, String(error));

/** Builds a path under `/api`, escaping each interpolated value. */
export function apiPath(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return `/api${String.raw(parts, ...values.map(encodeURIComponent))}`;
}

export const getSkillApiPath = (id: string, file?: string): string =>
  file ? apiPath`/skills/${id}?path=${file}` : apiPath`/skills/${id}`;

/** Throws a `WebRequestError` with the server's message. */
export async function callApi<T>(method: string, path: string, body?: object): Promise<T> {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const throwUnreachable = (): never => {
    const caveat = method === 'GET' ? '' : ' It may have received this all the same.';
    const advice = 'If "skillwave ui" has stopped, start it and open its new address.';
    throw new WebRequestError(0, `The server does not answer.${caveat} ${advice}`);
  };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) }).catch(throwUnreachable);
  const result: unknown = await response.json().catch(throwUnreachable);
  if (response.ok) return result as T;
  throw new WebRequestError(response.status, (result as { error: string }).error);
}

export interface LoadState<T> {
  /** The last value that loaded. It is kept when a reload fails. */
  value?: T;
  error?: WebRequestError;
  reload: () => void;
}

interface ReloadOptions {
  everyMs?: number;
  /** Reloads when this changes, and keeps the old value meanwhile. */
  reloadOn?: unknown;
}

/** Loads from scratch when `key` changes. `load` gets the previous value to extend. A hidden tab doesn't poll. */
export function useLoad<T>(key: string, load: (last?: T) => Promise<T>, options: ReloadOptions = {}): LoadState<T> {
  const { everyMs, reloadOn } = options;
  const [state, setState] = useState<{ key: string; value?: T; error?: WebRequestError }>({ key });
  const [generation, setGeneration] = useState(0);
  const latest = useRef(state);
  const current = useRef({ load, reloadOn, refresh: () => {} });
  Object.assign(current.current, { load, reloadOn });
  useEffect(() => {
    let stopped = false;
    let busy = false;
    let loadedOn = reloadOn;
    let timer: number | undefined;
    const run = async (polling = false): Promise<void> => {
      clearTimeout(timer);
      const last = latest.current.key === key ? latest.current.value : undefined;
      if (last === undefined || !polling || !document.hidden) {
        busy = true;
        loadedOn = current.current.reloadOn;
        const next = await current.current.load(last).then(
          (value) => ({ key, value }),
          (error: unknown) => ({ key, value: last, error: toWebRequestError(error) }),
        );
        busy = false;
        if (stopped) return;
        if (next.value !== last || 'error' in next || latest.current.error) setState((latest.current = next));
      }
      if (everyMs) timer = window.setTimeout(() => void run(true), everyMs);
      refresh();
    };
    // Waits for the load in flight. If that were dropped, a value that changes faster than it loads would never show.
    const refresh = (): void => {
      if (!stopped && !busy && !Object.is(loadedOn, current.current.reloadOn)) void run();
    };
    current.current.refresh = refresh;
    void run();
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, [key, generation, everyMs]);
  useEffect(() => current.current.refresh(), [reloadOn]);
  return { ...(state.key === key && state), reload: () => setGeneration((before) => before + 1) };
}

export const useGet = <T>(path: string, options?: ReloadOptions): LoadState<T> =>
  useLoad(path, () => callApi<T>('GET', path), options);

export type ActionRunner = (action: () => Promise<unknown>) => void;

/** Runs a user-triggered action, and tracks whether it is in progress and why it failed. */
export function useAction(): { busy: boolean; error?: WebRequestError; act: ActionRunner } {
  const [state, setState] = useState<{ busy: boolean; error?: WebRequestError }>({ busy: false });
  const act: ActionRunner = (action) => {
    if (state.busy) return;
    setState({ busy: true });
    action().then(
      () => setState({ busy: false }),
      (error: unknown) => setState({ busy: false, error: toWebRequestError(error) }),
    );
  };
  return { ...state, act };
}

/** Returns the current time, and re-renders every second while `ticking`. */
export function useNow(ticking = true): number {
  const [, setNow] = useState(0);
  useEffect(() => {
    const timer = ticking ? setInterval(() => setNow(Date.now()), 1000) : undefined;
    return () => clearInterval(timer);
  }, [ticking]);
  return Date.now();
}
