import { useEffect, useLayoutEffect, useState } from 'preact/hooks';

export type RouteQuery = Record<string, string | undefined>;

/** The current view, parsed from the URL fragment, so that reloading and Back work everywhere. */
export interface HashRoute {
  path: string[];
  query: RouteQuery;
}

export function readHashRoute(): HashRoute {
  const [path = '', query] = location.hash.slice(1).split('?');
  const decode = (part: string): string => new URLSearchParams(`v=${part}`).get('v') ?? '';
  return { path: path.split('/').filter(Boolean).map(decode), query: Object.fromEntries(new URLSearchParams(query)) };
}

export function buildHref(path: readonly string[], query: RouteQuery = {}): string {
  const search = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  return `#/${path.map(encodeURIComponent).join('/')}${search.size > 0 ? `?${search.toString()}` : ''}`;
}

/** The query fields that don't change the rows of the main list. A secondary list's page field ends in `Page`. */
const KEEPS_PAGE = /^(step|pane|task|typed|itemSearch|page|.+Page)$/;

/** The current URL with these query changes. A list whose rows they change goes back to page 1. */
export function hrefWithQuery(changes: RouteQuery): string {
  const { path, query } = readHashRoute();
  const changed = Object.keys(changes).filter((field) => (changes[field] ?? '') !== (query[field] ?? ''));
  const reset: RouteQuery = {};
  if (changed.some((field) => !KEEPS_PAGE.test(field))) reset.page = '';
  if (changed.includes('step')) reset.itemSearch = '';
  if (changed.some((field) => ['step', 'pane', 'itemSearch'].includes(field)))
    for (const field of Object.keys(query)) if (/^pane.*Page$/.test(field)) reset[field] = '';
  return buildHref(path, { ...query, ...reset, ...changes });
}

/** A window event that fires before the view changes. Cancelling it stays on the current view. */
export const BEFORE_NAVIGATE = 'leaving';

export function useRoute(): HashRoute {
  const [route, setRoute] = useState(readHashRoute);
  useEffect(() => {
    // Back can't be prevented, so staying means restoring the URL.
    const changed = ({ oldURL }: HashChangeEvent): void => {
      if (dispatchEvent(new Event(BEFORE_NAVIGATE, { cancelable: true }))) setRoute(readHashRoute());
      else history.pushState(null, '', oldURL);
    };
    addEventListener('hashchange', changed);
    setRoute(readHashRoute());
    return () => removeEventListener('hashchange', changed);
  }, []);
  return route;
}

/** Applies query changes without adding a history entry, as for a filter. */
export function replaceQuery(changes: RouteQuery): void {
  history.replaceState(null, '', hrefWithQuery(changes));
  dispatchEvent(new HashChangeEvent('hashchange'));
}

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · Skillwave`), [title]);
}

/** Starts a new view at the top. Back and Forward restore the scroll position once enough content has loaded. */
export function useScrollRestoration(view: string): void {
  useLayoutEffect(() => {
    const { top = 0 } = (history.state ?? {}) as { top?: number };
    const observer = new ResizeObserver(() => {
      scrollTo(0, top);
      if (scrollY >= top - 1) observer.disconnect();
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
