import { useEffect, useRef, useState } from 'preact/hooks';
import { asFault, call } from './client.ts';
import type { Fault } from './client.ts';

export interface Loading<T> {
  /** The last good value, which stays while a later try fails. */
  value?: T;
  fault?: Fault;
  reload: () => void;
}

export interface Pace {
  everyMs?: number;
  /** Loads again when this changes, and keeps the old value meanwhile. */
  on?: unknown;
}

/** Loads anew when `key` changes. `load` is given its last value, to add to. A hidden tab asks for nothing more. */
export function useLoad<T>(key: string, load: (last?: T) => Promise<T>, { everyMs, on }: Pace = {}): Loading<T> {
  const [state, setState] = useState<{ key: string; value?: T; fault?: Fault }>({ key });
  const [turn, setTurn] = useState(0);
  const latest = useRef(state);
  const current = useRef({ load, on, refresh: () => {} });
  Object.assign(current.current, { load, on });
  useEffect(() => {
    let over = false;
    let busy = false;
    let loadedOn = on;
    let timer: number | undefined;
    const look = async (polling = false): Promise<void> => {
      clearTimeout(timer);
      const last = latest.current.key === key ? latest.current.value : undefined;
      if (last === undefined || !polling || !document.hidden) {
        busy = true;
        loadedOn = current.current.on;
        const next = await current.current.load(last).then(
          (value) => ({ key, value }),
          (error: unknown) => ({ key, value: last, fault: asFault(error) }),
        );
        busy = false;
        if (over) return;
        if (next.value !== last || 'fault' in next || latest.current.fault) setState((latest.current = next));
      }
      if (everyMs) timer = window.setTimeout(() => void look(true), everyMs);
      refresh();
    };
    // A load in flight ends first. If it were dropped, a value that changes faster than it loads would never show.
    const refresh = (): void => {
      if (!over && !busy && !Object.is(loadedOn, current.current.on)) void look();
    };
    current.current.refresh = refresh;
    void look();
    return () => {
      over = true;
      clearTimeout(timer);
    };
  }, [key, turn, everyMs]);
  useEffect(() => current.current.refresh(), [on]);
  return { ...(state.key === key && state), reload: () => setTurn((before) => before + 1) };
}

export const useGet = <T>(path: string, pace?: Pace): Loading<T> => useLoad(path, () => call<T>('GET', path), pace);

/** Something that a person sets off, with whether it is under way and why it failed. */
export function useAction(): { busy: boolean; fault?: Fault; act: (action: () => Promise<unknown>) => void } {
  const [state, setState] = useState<{ busy: boolean; fault?: Fault }>({ busy: false });
  const act = (action: () => Promise<unknown>): void => {
    if (state.busy) return;
    setState({ busy: true });
    action().then(
      () => setState({ busy: false }),
      (error: unknown) => setState({ busy: false, fault: asFault(error) }),
    );
  };
  return { ...state, act };
}

/** The time, anew each second while `ticking`. */
export function useNow(ticking = true): number {
  const [, setNow] = useState(0);
  useEffect(() => {
    const timer = ticking ? setInterval(() => setNow(Date.now()), 1000) : undefined;
    return () => clearInterval(timer);
  }, [ticking]);
  return Date.now();
}
