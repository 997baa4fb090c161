// What a model or an author wrote is only ever put into text nodes.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Text as Answer } from '../../api.ts';
import { count } from '../format.ts';
import { useGet } from '../load.ts';
import { Empty, Loaded } from './states.tsx';

const CHARS_AT_ONCE = 40_000;

const PATCH_LINES: [RegExp, string][] = [
  [/^diff --git /, 'file'],
  [/^(\+\+\+ |--- |index |@@|new file|deleted file)/, 'hunk'],
  [/^\+/, 'added'],
  [/^-/, 'removed'],
];

/** A long text is shown by stretches, since megabytes at once would freeze the tab. */
export function Text({ text, isPatch }: { text: string; isPatch?: boolean }): VNode {
  const [room, setRoom] = useState(CHARS_AT_ONCE);
  const shown = text.slice(0, room);
  const lineOf = (line: string): VNode => (
    <span class={PATCH_LINES.find(([start]) => start.test(line))?.[1]}>{line}</span>
  );
  return (
    <>
      <pre class={isPatch ? 'text patch' : 'text'}>{isPatch ? shown.split(/(?<=\n)/).map(lineOf) : shown}</pre>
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
    <Loaded from={from}>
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
