import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
export function readHashRoute() {
    const [path = '', query] = location.hash.slice(1).split('?');
    const decode = (part) => new URLSearchParams(`v=${part}`).get('v') ?? '';
    return { path: path.split('/').filter(Boolean).map(decode), query: Object.fromEntries(new URLSearchParams(query)) };
}
export function buildHref(path, query = {}) {
    const search = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : [])));
    return `#/${path.map(encodeURIComponent).join('/')}${search.size > 0 ? `?${search.toString()}` : ''}`;
}
/** The fields that leave the rows of the main list as they are. A second list's page number ends in `Page`. */
const KEEPS_PAGE = /^(step|pane|task|typed|itemSearch|page|.+Page)$/;
/** The present view, with these changes. A list whose rows they change starts again at page 1. */
export function hrefWithQuery(changes) {
    const { path, query } = readHashRoute();
    const changed = Object.keys(changes).filter((field) => (changes[field] ?? '') !== (query[field] ?? ''));
    const reset = {};
    if (changed.some((field) => !KEEPS_PAGE.test(field)))
        reset.page = '';
    if (changed.includes('step'))
        reset.itemSearch = '';
    if (changed.some((field) => ['step', 'pane', 'itemSearch'].includes(field)))
        for (const field of Object.keys(query))
            if (/^pane.*Page$/.test(field))
                reset[field] = '';
    return buildHref(path, { ...query, ...reset, ...changes });
}
/** The window's event before another view is shown. To cancel it is to stay. */
export const BEFORE_NAVIGATE = 'leaving';
export function useRoute() {
    const [route, setRoute] = useState(readHashRoute);
    useEffect(() => {
        // Back can't be prevented, so to stay is to put the address back.
        const changed = ({ oldURL }) => {
            if (dispatchEvent(new Event(BEFORE_NAVIGATE, { cancelable: true })))
                setRoute(readHashRoute());
            else
                history.pushState(null, '', oldURL);
        };
        addEventListener('hashchange', changed);
        setRoute(readHashRoute());
        return () => removeEventListener('hashchange', changed);
    }, []);
    return route;
}
/** For a filter: the change is shown at once, and leaves no step in the history. */
export function replaceQuery(changes) {
    history.replaceState(null, '', hrefWithQuery(changes));
    dispatchEvent(new HashChangeEvent('hashchange'));
}
export function useTitle(title) {
    useEffect(() => void (document.title = `${title} · Skillwave`), [title]);
}
/** A new view starts at its top. Back and Forward return to where it was left, once it has loaded that far. */
export function useScrollRestoration(view) {
    useLayoutEffect(() => {
        const { top = 0 } = (history.state ?? {});
        const observer = new ResizeObserver(() => {
            scrollTo(0, top);
            if (scrollY >= top - 1)
                observer.disconnect();
        });
        observer.observe(document.body);
        const listening = new AbortController();
        const { signal } = listening;
        for (const input of ['wheel', 'pointerdown', 'keydown'])
            addEventListener(input, () => observer.disconnect(), { signal, passive: true });
        addEventListener('click', () => history.replaceState({ top: scrollY }, ''), { signal, capture: true });
        return () => {
            observer.disconnect();
            listening.abort();
        };
    }, [view]);
}
