import type { VNode } from 'preact';
import type { NamedDiff } from '../../../diff/comparison.ts';
import { rowsOf } from '../../../diff/rows.ts';
import type { Line } from '../../../diff/rows.ts';

/** Each diff's texts side by side or, where there is no room, in one column. */
export function TextDiffs({ diffs }: { diffs: readonly NamedDiff[] }): VNode {
  return (
    <>
      {diffs.map(({ name, hunks, notes }) => (
        <section class="card text-diff" aria-label={name}>
          <h3>{name}</h3>
          {hunks.map((hunk) => (
            <div class="hunk">
              {rowsOf(hunk).map(({ before, after }) => (
                <>
                  <Cell line={before} side="before" />
                  <Cell line={after} side="after" />
                </>
              ))}
            </div>
          ))}
          {notes.map((note) => (
            <p class="aside">{note}</p>
          ))}
        </section>
      ))}
    </>
  );
}

function Cell({ line, side }: { line?: Line; side: string }): VNode {
  if (!line) return <div class="lacking" />;
  const { number, sign, pieces } = line;
  return (
    <div class={side} data-sign={sign}>
      <small>{number}</small>
      <code>{sign}</code>
      <code>{pieces.map(({ text, marked }) => (marked ? <mark>{text}</mark> : text))}</code>
    </div>
  );
}
