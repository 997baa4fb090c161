import { useEffect, useState } from 'preact/hooks';

export type Query = Record<string, string | undefined>;

/** What is shown, as the address has it after `#`. So every view can be reloaded, and Back works. */
export interface Route {
  path: string[];
  query: Query;
}

function readRoute(): Route {
  const [path = '', query] = location.hash.slice(1).split('?');
  const decode = (part: string): string => new URLSearchParams(`v=${part}`).get('v') ?? '';
  return { path: path.split('/').filter(Boolean).map(decode), query: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(path: readonly string[], query: Query = {}): string {
  const search = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  return `#/${path.map(encodeURIComponent).join('/')}${search.size > 0 ? `?${search.toString()}` : ''}`;
}

/** The present view, with these changes. */
export function here(changes: Query): string {
  const { path, query } = readRoute();
  return href(path, { ...query, ...changes });
}

/** The window's event before another view is shown. To cancel it is to stay. */
export const LEAVING = 'leaving';

export function useRoute(): Route {
  const [route, setRoute] = useState(readRoute);
  useEffect(() => {
    // Back can't be prevented, so to stay is to put the address back.
    const changed = ({ oldURL }: HashChangeEvent): void => {
      if (dispatchEvent(new Event(LEAVING, { cancelable: true }))) setRoute(readRoute());
      else history.pushState(null, '', oldURL);
    };
    addEventListener('hashchange', changed);
    setRoute(readRoute());
    return () => removeEventListener('hashchange', changed);
  }, []);
  return route;
}

/** For a filter: the change is shown at once, and leaves no step in the history. */
export function refine(changes: Query): void {
  history.replaceState(null, '', here(changes));
  dispatchEvent(new HashChangeEvent('hashchange'));
}

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · Skillwave`), [title]);
}
