import { useEffect, useRef, useState } from 'preact/hooks';
const token = new URLSearchParams(location.search).get('token') ?? '';
export class WebRequestError extends Error {
    /** 0 where the server did not answer. */
    status;
    problems;
    constructor(status, message, problems = []) {
        super(message);
        this.status = status;
        this.problems = problems;
    }
}
export const toWebRequestError = (error) => error instanceof WebRequestError ? error : new WebRequestError(500, String(error));
/** A path below `/api`, with each value escaped. */
export function apiPath(parts, ...values) {
    return `/api${String.raw(parts, ...values.map(encodeURIComponent))}`;
}
/** Throws a `Fault` with the server's own words. */
export async function callApi(method, path, body) {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const throwUnreachable = () => {
        const caveat = method === 'GET' ? '' : ' It may have received this all the same.';
        throw new WebRequestError(0, `The server does not answer.${caveat} If "skillwave ui" has stopped, start it and open its new address.`);
    };
    const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) }).catch(throwUnreachable);
    const result = await response.json().catch(throwUnreachable);
    if (response.ok)
        return result;
    const { error, problems } = result;
    throw new WebRequestError(response.status, error, problems);
}
/** Loads anew when `key` changes. `load` is given its last value, to add to. A hidden tab asks for nothing more. */
export function useLoad(key, load, { everyMs, reloadOn } = {}) {
    const [state, setState] = useState({ key });
    const [generation, setGeneration] = useState(0);
    const latest = useRef(state);
    const current = useRef({ load, on: reloadOn, refresh: () => { } });
    Object.assign(current.current, { load, on: reloadOn });
    useEffect(() => {
        let stopped = false;
        let busy = false;
        let loadedOn = reloadOn;
        let timer;
        const run = async (polling = false) => {
            clearTimeout(timer);
            const last = latest.current.key === key ? latest.current.value : undefined;
            if (last === undefined || !polling || !document.hidden) {
                busy = true;
                loadedOn = current.current.on;
                const next = await current.current.load(last).then((value) => ({ key, value }), (error) => ({ key, value: last, fault: toWebRequestError(error) }));
                busy = false;
                if (stopped)
                    return;
                if (next.value !== last || 'fault' in next || latest.current.fault)
                    setState((latest.current = next));
            }
            if (everyMs)
                timer = window.setTimeout(() => void run(true), everyMs);
            refresh();
        };
        // A load in flight ends first. If it were dropped, a value that changes faster than it loads would never show.
        const refresh = () => {
            if (!stopped && !busy && !Object.is(loadedOn, current.current.on))
                void run();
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
export const useGet = (path, options) => useLoad(path, () => callApi('GET', path), options);
/** Something that a person sets off, with whether it is under way and why it failed. */
export function useAction() {
    const [state, setState] = useState({ busy: false });
    const act = (action) => {
        if (state.busy)
            return;
        setState({ busy: true });
        action().then(() => setState({ busy: false }), (error) => setState({ busy: false, fault: toWebRequestError(error) }));
    };
    return { ...state, act };
}
/** The time, anew each second while `ticking`. */
export function useNow(ticking = true) {
    const [, setNow] = useState(0);
    useEffect(() => {
        const timer = ticking ? setInterval(() => setNow(Date.now()), 1000) : undefined;
        return () => clearInterval(timer);
    }, [ticking]);
    return Date.now();
}
