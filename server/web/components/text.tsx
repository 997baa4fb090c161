// Text from a model or a skill author is only ever rendered as text nodes.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { DIFF_SIDES, type NamedDiff } from '../../../client/diff/comparison.ts';
import { toSideBySideRows, type DiffLine } from '../../../client/diff/rows.ts';
import { formatCount } from '../../../core/text.ts';
import type { TextResponse } from '../../api/responses.ts';
import { useGet } from '../state/api.ts';
import { EmptyState, LoadBoundary } from './status.tsx';

const INITIAL_CHARS = 40_000;

/** Reveals a long text in increments, because rendering megabytes at once would freeze the tab. */
export function TextBlock({ text, isPatch }: { text: string; isPatch?: boolean }): VNode {
  const [limit, setLimit] = useState(INITIAL_CHARS);
  const shown = text.slice(0, limit);
  return (
    <>
      <pre class={isPatch ? 'text patch' : 'text'}>{isPatch ? renderPatchLines(shown) : shown}</pre>
      {text.length > limit && (
        <button onClick={() => setLimit(limit * 4)}>
          Show more ({formatCount(text.length - limit, 'character')} left)
        </button>
      )}
    </>
  );
}

/** Inside a hunk only the first character counts: there `--- a` is the removed line `-- a`, not a header. */
function renderPatchLines(patch: string): VNode[] {
  let inHunk = false;
  const classifyLine = (line: string): string | undefined => {
    if (line.startsWith('diff --git ')) {
      inHunk = false;
      return 'file';
    }
    if (inHunk && !line.startsWith('@@')) return { '+': 'added', '-': 'removed' }[line.charAt(0)];
    inHunk = line.startsWith('@@');
    return 'hunk';
  };
  return patch.split(/(?<=\n)/).map((line) => <span class={classifyLine(line)}>{line}</span>);
}

/** An output or a patch, fetched again when `reloadOn` changes. */
export function FetchedText(props: { path: string; reloadOn: unknown; isPatch?: boolean; absent: string }): VNode {
  const { path, reloadOn, isPatch, absent } = props;
  const from = useGet<TextResponse>(path, { reloadOn });
  const empty = <EmptyState title={isPatch ? 'No file changes' : 'No output'}>{absent}</EmptyState>;
  return (
    <LoadBoundary from={from.error?.status === 409 ? { ...from, value: undefined } : from}>
      {({ text }) => (text ? <TextBlock text={text} isPatch={isPatch} /> : empty)}
    </LoadBoundary>
  );
}

/** Shows each diff side by side, or in one column on a narrow screen. */
export function TextDiffs({ diffs }: { diffs: readonly NamedDiff[] }): VNode[] {
  return diffs.map(({ name, hunks, notes }) => (
    <section class="card text-diff" aria-label={name}>
      <h3>{name}</h3>
      {hunks.map((hunk) => (
        <div class="hunk">
          {toSideBySideRows(hunk).map((row) => DIFF_SIDES.map((side) => <DiffCell line={row[side]} side={side} />))}
        </div>
      ))}
      {notes.map((note) => (
        <p class="aside">{note}</p>
      ))}
    </section>
  ));
}

function DiffCell({ line, side }: { line?: DiffLine; side: string }): VNode {
  if (!line) return <div class="absent" />;
  const { number, sign, pieces } = line;
  return (
    <div class={side} data-sign={sign}>
      <small>{number}</small>
      <code>{sign}</code>
      <code>{pieces.map(({ text, marked }) => (marked ? <mark>{text}</mark> : text))}</code>
    </div>
  );
}
