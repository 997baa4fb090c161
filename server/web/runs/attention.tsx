import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { chooseRunAction, getAdvice, getStepAdvice, mirrorsItem } from '../../../client/runs/advice.ts';
import { compareByHealth, getStatusLabel, isUnhealthy, type StatusLabel } from '../../../client/runs/view.ts';
import type { Reason } from '../../../core/api/reasons.ts';
import { formatCount } from '../../../core/text.ts';
import type { StepNode } from '../../api/responses.ts';
import { formatNumber, formatTimeSpan, joinFacts, toSentenceCase } from '../components/format.ts';
import { Badge } from '../components/status.tsx';
import { useNow } from '../state/api.ts';
import { hrefWithQuery } from '../state/route.ts';
import { CommandButton, ReplyButtons } from './commands.tsx';
import { ItemValue } from './steps.tsx';
import type { PolledRun } from './use-run.ts';

const SHOWN_AT_FIRST = 3;
/** Reasons that the run or a fan's items already report. */
const REPORTED_ELSEWHERE = new Set<Reason | undefined>(['BudgetSpent', 'Interrupted', 'ItemsFailed']);

/** Steps of one wave with the same problem or the same question. */
interface IssueGroup {
  step: StepNode;
  others: number;
}

/** Lists which waves are unhealthy, why, and what to do, worst first. */
export function AttentionPanel({ run }: { run: PolledRun }): VNode | null {
  const issues = useMemo(() => groupIssues(run), [run.steps]);
  const [limit, setLimit] = useState(SHOWN_AT_FIRST);
  const runLabel = getRunLabel(run, issues);
  if (!runLabel && issues.length === 0) return null;
  return (
    <section class="card attention" aria-label="Needs attention">
      {runLabel && <RunIssue run={run} health={runLabel} />}
      {issues.slice(0, limit).map((issue) => (
        <StepIssue key={issue.step.id} run={run} {...issue} />
      ))}
      {issues.length > limit && (
        <button class="more" onClick={() => setLimit(limit + 20)}>
          Show more ({formatNumber(issues.length - limit)} left)
        </button>
      )}
    </section>
  );
}

function groupIssues(run: PolledRun): IssueGroup[] {
  const issues = new Map<string, IssueGroup>();
  const unhealthy = run.steps
    .filter((step) => isUnhealthy(step) && !REPORTED_ELSEWHERE.has(step.reason))
    .sort((a, b) => Number(a.continued ?? false) - Number(b.continued ?? false) || compareByHealth(a, b));
  for (const step of unhealthy.filter((each) => !mirrorsItem(each, run))) {
    const question = step.reason?.startsWith('Awaiting') && step.message;
    const key = JSON.stringify([step.wave, step.health, step.reason, step.continued, question]);
    const known = issues.get(key);
    if (known) known.others++;
    else issues.set(key, { step, others: 0 });
  }
  return [...issues.values()];
}

/** Returns a label if the run has a problem that no step reports. */
function getRunLabel({ phase, reason, message }: PolledRun, issues: readonly IssueGroup[]): StatusLabel | undefined {
  if (!reason || phase === 'Succeeded') return undefined;
  if (reason === 'Interrupted') return 'Interrupted';
  if (phase === 'Cancelled') return 'Cancelled';
  const causes = issues.filter(({ step }) => !step.continued);
  if (causes.some(({ step }) => step.reason === reason || message?.startsWith(`step "${step.id}"`))) return undefined;
  return phase === 'Failed' ? 'Failed' : 'Blocked';
}

function RunIssue({ run, health }: { run: PolledRun; health: StatusLabel }): VNode {
  const { reason, message = '', actions } = run;
  const advised = chooseRunAction(run, actions.includes('resume'));
  const action = actions.find((each) => each === advised);
  return (
    <div class="issue" data-health={health}>
      <Badge health={health} label="Run" />
      <div>
        <h3>{reason}</h3>
        <p class="prose">{toSentenceCase(message)}</p>
        <p class="advice">{getAdvice({ health: 'Waiting', reason })}</p>
      </div>
      <div class="buttons">{action && <CommandButton command={{ action }} solid />}</div>
    </div>
  );
}

function StepIssue({ run, step, others }: IssueGroup & { run: PolledRun }): VNode {
  const { id, wave, health, reason, message = '', since, finishedAt, attempts } = step;
  const now = useNow(finishedAt === undefined);
  const isOngoing = since !== undefined && finishedAt === undefined && now - since > 1000;
  const allHref = hrefWithQuery({ tab: 'steps', waves: `${wave}`, health: getStatusLabel(step), q: reason, fan: '' });
  const pane = step.phase === 'Succeeded' ? 'output' : 'transcript';
  return (
    <div class="issue" data-health={health}>
      <Badge health={health} label={`${health} in wave ${formatNumber(wave)}`} />
      <div>
        <h3>
          <a href={hrefWithQuery({ step: id })}>{id}</a>
          {others > 0 && <a href={allHref}>and {formatCount(others, 'other')}</a>}
          <small>{joinFacts(reason !== health && reason, isOngoing && `for ${formatTimeSpan(now - since)}`)}</small>
        </h3>
        <ItemValue step={step} />
        <p class="prose">{toSentenceCase(message)}</p>
        <p class="advice">{getStepAdvice(step, run)}</p>
      </div>
      <div class="buttons">
        <ReplyButtons step={step} run={run} />
        {health !== 'Blocked' && attempts > 0 && !run.partial && (
          <a class="button" href={hrefWithQuery({ step: id, pane })}>
            Read {pane}
          </a>
        )}
      </div>
    </div>
  );
}
