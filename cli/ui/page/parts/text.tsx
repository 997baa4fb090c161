// What a model or an author wrote is only ever put into text nodes.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Text as Answer } from '../../api.ts';
import { count } from '../format.ts';
import { useGet } from '../load.ts';
import { Empty, Loaded } from './states.tsx';

const CHARS_AT_ONCE = 40_000;

/** In a hunk only the first character counts: `--- a` there is the removed line `-- a`, and no header. */
function patchLines(patch: string): VNode[] {
  let inHunk = false;
  const kindOf = (line: string): string | undefined => {
    if (line.startsWith('diff --git ')) {
      inHunk = false;
      return 'file';
    }
    if (inHunk && !line.startsWith('@@')) return { '+': 'added', '-': 'removed' }[line.charAt(0)];
    inHunk = line.startsWith('@@');
    return 'hunk';
  };
  return patch.split(/(?<=\n)/).map((line) => <span class={kindOf(line)}>{line}</span>);
}

/** A long text is shown by stretches, since megabytes at once would freeze the tab. */
export function Text({ text, isPatch }: { text: string; isPatch?: boolean }): VNode {
  const [room, setRoom] = useState(CHARS_AT_ONCE);
  const shown = text.slice(0, room);
  return (
    <>
      <pre class={isPatch ? 'text patch' : 'text'}>{isPatch ? patchLines(shown) : shown}</pre>
      {text.length > room && (
        <button onClick={() => setRoom(room * 4)}>Show more ({count(text.length - room, 'character')} left)</button>
      )}
    </>
  );
}

/** An output or a patch, which is fetched again when `on` changes. */
export function FetchedText(props: { path: string; on: unknown; isPatch?: boolean; absent: string }): VNode {
  const { path, on, isPatch, absent } = props;
  const from = useGet<Answer>(path, { on });
  return (
    <Loaded from={from.fault?.status === 409 ? { ...from, value: undefined } : from}>
      {({ text }) =>
        text ? (
          <Text text={text} isPatch={isPatch} />
        ) : (
          <Empty title={isPatch ? 'No file changes' : 'No output'}>{absent}</Empty>
        )
      }
    </Loaded>
  );
}
