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
  useEffect(() => {
    let over = false;
    let timer: number | undefined;
    const look = async (): Promise<void> => {
      const last = latest.current.key === key ? latest.current.value : undefined;
      if (last === undefined || timer === undefined || !document.hidden) {
        const next = await load(last).then(
          (value) => ({ key, value }),
          (error: unknown) => ({ key, value: last, fault: asFault(error) }),
        );
        if (over) return;
        if (next.value !== last || 'fault' in next || latest.current.fault) setState((latest.current = next));
      }
      if (everyMs) timer = window.setTimeout(() => void look(), everyMs);
    };
    void look();
    return () => {
      over = true;
      clearTimeout(timer);
    };
  }, [key, on, turn, everyMs]);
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
