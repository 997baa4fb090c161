import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { groupBy } from '../../../core/collections.ts';
import type { AttemptView } from '../../../client/runs/timeline.ts';
import { type StatusLabel } from '../../../client/runs/view.ts';
import type { StepWork } from '../../../core/api/step.ts';
import type { LoadedSkillText } from '../../../core/run/transcript.ts';
import { formatCount } from '../../../core/text.ts';
import type { StepNode, StepPromptResponse, StepResponse, TranscriptPage } from '../../api/responses.ts';
import { MeterBar, usePagination } from '../components/controls.tsx';
import { formatNumber, formatTimeOfDay, formatTimeSpan, joinFacts } from '../components/format.ts';
import { Badge, EmptyState, LoadBoundary } from '../components/status.tsx';
import { TextBlock } from '../components/text.tsx';
import { callApi, useGet, useLoad, useNow } from '../state/api.ts';
import { buildHref } from '../state/route.ts';

const LINES_AT_ONCE = 200;
/** These kinds are usually long and rarely of interest. */
const COLLAPSED_KINDS = new Set(['system', 'user', 'reasoning', 'result']);

export function TranscriptPane({ path, step }: { path: string; step: StepNode }): VNode {
  const options = { everyMs: step.finishedAt === undefined ? 750 : undefined };
  const loading = useLoad<TranscriptPage>(path, (last) => fetchNewLines(path, last), options);
  const empty = <EmptyState title="No messages yet">Each turn appears here once it is committed.</EmptyState>;
  return <LoadBoundary from={loading}>{({ lines }) => (lines[0] ? <Lines lines={lines} /> : empty)}</LoadBoundary>;
}

async function fetchNewLines(path: string, last: TranscriptPage | undefined): Promise<TranscriptPage> {
  const page = await callApi<TranscriptPage>('GET', `${path}/transcript?from=${last?.next ?? 0}`);
  if (page.next === last?.next) return last;
  const joined = { ...page, lines: [...(last?.lines ?? []), ...page.lines] };
  return page.more ? fetchNewLines(path, joined) : joined;
}

/** Stays scrolled to the end, unless the user has scrolled up. */
function Lines({ lines }: Pick<TranscriptPage, 'lines'>): VNode {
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
          Show earlier ({formatCount(first, 'message')})
        </button>
      )}
      {lines.slice(first).map((line, at) => (
        <Line key={first + at} {...line} />
      ))}
    </div>
  );
}

function Line({ at, attempt = 1, thread, kind, name, text }: TranscriptPage['lines'][number]): VNode {
  const [open, setOpen] = useState(!COLLAPSED_KINDS.has(kind) || text.length < 300);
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
        <time>{formatTimeOfDay(at)}</time>
      </summary>
      {open && <TextBlock text={text} />}
    </details>
  );
}

export function PromptPane({ path, step }: { path: string; step: StepNode }): VNode {
  const loading = useGet<StepPromptResponse>(`${path}/prompt`, { reloadOn: step });
  return (
    <LoadBoundary from={loading}>
      {({ prompt, loaded, expired }) => (
        <>
          {prompt && (
            <p class="aside">
              {formatCount(prompt.chars, 'character')}, about {formatCount(prompt.tokens, 'token')}
              {prompt.complexity && `, for a ${prompt.complexity} task`}
            </p>
          )}
          {loaded.length > 0 && <PromptShares loaded={loaded} whole={prompt?.chars} />}
          {expired && <EmptyState title="The text has expired">What it loaded is kept.</EmptyState>}
          {!prompt && !expired && <Task path={path} />}
          <TitledText title="System prompt" text={prompt?.system} />
          <TitledText title="User message" text={prompt?.user} />
        </>
      )}
    </LoadBoundary>
  );
}

/** Each skill's share of the prompt's characters, with its files and why each was loaded. */
function PromptShares({ loaded, whole }: { loaded: LoadedSkillText[]; whole?: number }): VNode {
  const sumChars = (pieces: LoadedSkillText[]): number => pieces.reduce((sum, { chars }) => sum + chars, 0);
  const share = (chars: number): VNode => (
    <>
      <MeterBar part={chars} whole={whole ?? sumChars(loaded)} />
      <span class="figure">{whole ? `${Math.round((100 * chars) / whole)}%` : formatNumber(chars)}</span>
    </>
  );
  return (
    <ul class="shares" aria-label="Shares of the prompt">
      {[...groupBy(loaded, ({ skill }) => skill)].map(([id, pieces]) => (
        <li>
          <a href={buildHref(['skills', id])}>{id}</a>
          {share(sumChars(pieces))}
          {pieces.map(({ path = 'body', state, chars, why }) => (
            <small>
              <code>{path}</code> {state}, {formatCount(chars, 'character')}: {why}
            </small>
          ))}
        </li>
      ))}
      {whole !== undefined && (
        <li>
          <span>Task and the rest</span>
          {share(Math.max(0, whole - sumChars(loaded)))}
        </li>
      )}
    </ul>
  );
}

/** The task or script of a step that has no prompt. */
function Task({ path }: { path: string }): VNode {
  const loading = useGet<StepResponse>(path);
  return <LoadBoundary from={loading}>{({ work }) => renderWork(work)}</LoadBoundary>;
}

function renderWork(work: StepWork): VNode {
  switch (work.kind) {
    case 'agent':
      return <TitledText title="Task, from which its worker will compose the prompt" text={work.description} />;
    case 'script':
      return <TitledText title="Script" text={work.run} />;
    case 'approval':
    case 'plan':
    case 'checkout':
    case 'patch':
      return <EmptyState title="No prompt">No model has been called in this step.</EmptyState>;
  }
}

function TitledText({ title, text }: { title: string; text?: string }): VNode | null {
  if (!text) return null;
  return (
    <>
      <h3>{title}</h3>
      <TextBlock text={text} />
    </>
  );
}

const OUTCOME_LABELS: Record<AttemptView['outcome'], StatusLabel> = {
  Running: 'Healthy',
  Succeeded: 'Complete',
  Failed: 'Failed',
  Lost: 'Stalled',
  Parked: 'Blocked',
  Cancelled: 'Cancelled',
  Interrupted: 'Interrupted',
};

export function AttemptsPane({ path, step }: { path: string; step: StepNode }): VNode {
  const loading = useGet<StepResponse>(path, { reloadOn: step });
  return (
    <LoadBoundary from={loading}>
      {({ attempts, spec, item }) => (
        <>
          {attempts.length === 0 && <EmptyState title="No attempt">No worker has started this step.</EmptyState>}
          {attempts.toReversed().map((attempt) => (
            <AttemptSection key={attempt.number} attempt={attempt} />
          ))}
          <TitledText title="Item" text={item} />
          <details>
            <summary>StepSpec</summary>
            <TextBlock text={JSON.stringify(spec, null, 2)} />
          </details>
        </>
      )}
    </LoadBoundary>
  );
}

function AttemptSection({ attempt }: { attempt: AttemptView }): VNode {
  const { number, outcome, launchedAt, assignedAt, endedAt, instance, reason, message, calls } = attempt;
  const now = useNow(outcome === 'Running');
  const end = endedAt ?? (outcome === 'Running' ? now : undefined);
  const [shown, pager] = usePagination(calls, 20, `paneAttempt${number}Page`);
  const longest = calls.reduce((most, { ms }) => Math.max(most, ms), 0);
  const facts = [
    `Launched ${formatTimeOfDay(launchedAt)}`,
    assignedAt && `started in ${formatTimeSpan(assignedAt - launchedAt)}`,
    assignedAt && end && `worked ${formatTimeSpan(end - assignedAt)}`,
    instance && `worker ${instance}`,
  ];
  return (
    <section class="attempt">
      <h3>
        Attempt {number} <Badge health={OUTCOME_LABELS[outcome]} label={outcome} />
      </h3>
      <p class="aside">{joinFacts(...facts)}</p>
      {reason && <TextBlock text={`${reason}: ${message}`} />}
      <ul class="shares" aria-label="Calls">
        {shown.map(({ kind, name, ms, error }) => (
          <li>
            <span>
              {kind} <code>{name}</code> {error && <Badge health="Failed" label={error} />}
            </span>
            <MeterBar part={ms} whole={longest} />
            <span class="figure">{formatTimeSpan(ms)}</span>
          </li>
        ))}
      </ul>
      {pager}
    </section>
  );
}
