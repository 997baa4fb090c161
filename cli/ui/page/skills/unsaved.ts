import { useLayoutEffect, useRef } from 'preact/hooks';
import { LEAVING } from '../route.ts';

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
    addEventListener(LEAVING, stayUnlessConfirmed, { signal });
    return () => guard.current?.abort();
  }, [unsaved]);
  return (address) => {
    guard.current?.abort();
    location.assign(address);
  };
}

function stayUnlessConfirmed(event: Event): void {
  if (!confirm('Leave without saving your changes?')) event.preventDefault();
}
