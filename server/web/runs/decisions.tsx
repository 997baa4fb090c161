import type { VNode } from 'preact';
import type { Budget, CommandAction } from '../../../core/run/events.ts';
import { formatUsd } from '../../../core/run/spending.ts';
import { formatCount } from '../../../core/text.ts';
import type { RunDecision } from '../../api/responses.ts';
import { usePagination } from '../components/controls.tsx';
import { ErrorAlert } from '../components/notices.tsx';
import { apiPath, useGet } from '../state/api.ts';
import { hrefWithQuery } from '../state/route.ts';
import type { PolledRun } from './use-run.ts';

const VERBS: Record<CommandAction, string> = {
  Approve: 'Approved',
  Reject: 'Rejected',
  Answer: 'Answered',
  Feedback: 'Given feedback',
  Cancel: 'Cancelled',
  Retry: 'Retried',
  Suspend: 'Suspended',
  Resume: 'Resumed',
};

/** Lists who decided what, newest first, for the run or for one `step`. */
export function DecisionList({ run, step }: { run: PolledRun; step?: string }): VNode | null {
  const { value, error } = useGet<{ decisions: RunDecision[] }>(apiPath`/runs/${run.name}/decisions`, {
    reloadOn: run.decisionCount,
  });
  const all = (value?.decisions ?? []).filter((each) => step === undefined || each.step === step).reverse();
  const [shown, pager] = usePagination(all, 10, step === undefined ? 'decisionPage' : 'paneDecisionPage');
  if (all.length === 0) return <ErrorAlert error={error} />;
  return (
    <section
      class={step === undefined ? 'card padded decisions' : 'decisions'}
      aria-label={step === undefined ? 'Decisions' : 'Decided'}
    >
      {step === undefined && <h2>Decisions</h2>}
      {shown.map((decision) => (
        <DecisionItem key={decision.id} {...decision} step={step === undefined ? decision.step : undefined} />
      ))}
      {pager}
    </section>
  );
}

function DecisionItem({ at, action, step, by, note, budget, reason }: RunDecision): VNode {
  return (
    <div class="decision">
      <p>
        {step !== undefined && (
          <>
            <a href={hrefWithQuery({ step })}>{step}</a>:{' '}
          </>
        )}
        {budget ? `Budget raised to ${describeBudget(budget)}` : VERBS[action]}
        {by && (
          <>
            {' '}
            by <b>{by}</b>
          </>
        )}
        {reason && ` (${reason})`}
      </p>
      <small>{new Date(at).toLocaleString()}</small>
      {note && <p class="prose">{note}</p>}
    </div>
  );
}

const describeBudget = ({ usd, tokens }: Budget): string =>
  [usd && formatUsd(usd), tokens && formatCount(tokens, 'token')].filter(Boolean).join(' and ');
