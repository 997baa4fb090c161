import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Line, StepNode, Transcript } from '../../api.ts';
import { call } from '../client.ts';
import { clock, count } from '../format.ts';
import { useLoad } from '../load.ts';
import { Empty, Loaded } from '../parts/states.tsx';
import { Text } from '../parts/text.tsx';

const LINES_AT_ONCE = 200;
/** These are mostly long, and seldom what one looks for. */
const FOLDED = new Set(['system', 'user', 'reasoning', 'result']);

export function TranscriptPane({ path, step }: { path: string; step: StepNode }): VNode {
  const pace = { everyMs: step.finishedAt === undefined ? 750 : undefined };
  const loading = useLoad<Transcript>(path, (last) => readOn(path, last), pace);
  return (
    <Loaded from={loading}>
      {({ lines }) =>
        lines.length > 0 ? (
          <Lines lines={lines} />
        ) : (
          <Empty title="Nothing said yet">Each turn shows here once it is committed.</Empty>
        )
      }
    </Loaded>
  );
}

async function readOn(path: string, last: Transcript | undefined): Promise<Transcript> {
  const page = await call<Transcript>('GET', `${path}/transcript?from=${last?.next ?? 0}`);
  if (page.next === last?.next) return last;
  const joined = { ...page, lines: [...(last?.lines ?? []), ...page.lines] };
  return page.more ? readOn(path, joined) : joined;
}

/** It follows the end, unless the reader has scrolled up from it. */
function Lines({ lines }: { lines: Line[] }): VNode {
  const [first, setFirst] = useState(Math.max(0, lines.length - LINES_AT_ONCE));
  const list = useRef<HTMLDivElement>(null);
  const before = list.current?.parentElement;
  const follows = !before || before.scrollHeight - before.scrollTop - before.clientHeight < 40;
  useLayoutEffect(() => {
    const pane = list.current?.parentElement;
    if (follows) pane?.scrollTo({ top: pane.scrollHeight });
  }, [lines.length]);
  return (
    <div ref={list} role="log" class="lines">
      {first > 0 && (
        <button onClick={() => setFirst(Math.max(0, first - LINES_AT_ONCE))}>
          Show earlier ({count(first, 'message')})
        </button>
      )}
      {lines.slice(first).map((line, at) => (
        <Said key={first + at} line={line} />
      ))}
    </div>
  );
}

function Said({ line: { at, attempt = 1, thread, kind, name, text } }: { line: Line }): VNode {
  const [open, setOpen] = useState(!FOLDED.has(kind) || text.length < 300);
  return (
    <details
      class={thread ? 'line thread' : 'line'}
      data-kind={kind}
      open={open}
      onToggle={(event) => setOpen(event.currentTarget.open)}
    >
      <summary>
        <b>{kind}</b>
        {name && <code>{name}</code>}
        {thread && <span class="chip">{thread}</span>}
        {attempt > 1 && <span class="chip">attempt {attempt}</span>}
        <span class="start">{!open && text.slice(0, 160)}</span>
        <time>{clock(at)}</time>
      </summary>
      {open && <Text text={text} />}
    </details>
  );
}
