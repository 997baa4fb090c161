import { useLayoutEffect, useRef } from 'preact/hooks';

/**
 * Asks before unsaved text is left behind: by a link, by Back or Forward, or by closing the tab.
 * The function that it gives goes to an address without asking.
 */
export function useUnsaved(unsaved: boolean): (address: string) => void {
  const guard = useRef<AbortController>(undefined);
  useLayoutEffect(() => {
    if (!unsaved) return undefined;
    guard.current = new AbortController();
    const { signal } = guard.current;
    addEventListener('beforeunload', (event) => event.preventDefault(), { signal });
    addEventListener('hashchange', stayUnlessConfirmed, { signal, capture: true });
    return () => guard.current?.abort();
  }, [unsaved]);
  return (address) => {
    guard.current?.abort();
    location.assign(address);
  };
}

/** Back can't be prevented. So the router, which hears of it after this, is not told, and the address is put back. */
function stayUnlessConfirmed(event: HashChangeEvent): void {
  if (confirm('Leave without saving your changes?')) return;
  event.stopImmediatePropagation();
  history.pushState(null, '', event.oldURL);
}
