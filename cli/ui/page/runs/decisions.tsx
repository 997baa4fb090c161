import type { VNode } from 'preact';
import type { CommandAction } from '../../../../core/run/entry.ts';
import type { Budget } from '../../../../core/run/policy.ts';
import { formatUsd } from '../../../../core/run/spending.ts';
import type { RunDecision } from '../../api.ts';
import { api } from '../client.ts';
import { count } from '../format.ts';
import { useGet } from '../load.ts';
import { usePage } from '../parts/controls.tsx';
import { Alert } from '../parts/states.tsx';
import { here } from '../route.ts';
import type { Run } from './use-run.ts';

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

/** Who decided what, the newest first: for the whole run or, with `step`, for that step. */
export function Decisions({ run, step }: { run: Run; step?: string }): VNode | null {
  const { value, fault } = useGet<{ decisions: RunDecision[] }>(api`/runs/${run.name}/decisions`, {
    on: run.decisionCount,
  });
  const all = (value?.decisions ?? []).filter((each) => step === undefined || each.step === step).reverse();
  const [shown, pager] = usePage(all, 10, step === undefined ? 'decisionPage' : 'paneDecisionPage');
  if (all.length === 0) return <Alert fault={fault} />;
  return (
    <section
      class={step === undefined ? 'card padded decisions' : 'decisions'}
      aria-label={step === undefined ? 'Decisions' : 'Decided'}
    >
      {step === undefined && <h2>Decisions</h2>}
      {shown.map((decision) => (
        <Decision key={decision.id} {...decision} step={step === undefined ? decision.step : undefined} />
      ))}
      {pager}
    </section>
  );
}

function Decision({ at, action, step, by, note, budget, reason }: RunDecision): VNode {
  return (
    <div class="decision">
      <p>
        {step !== undefined && (
          <>
            <a href={here({ step })}>{step}</a>:{' '}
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
      {note && <p class="said">{note}</p>}
    </div>
  );
}

const describeBudget = ({ usd, tokens }: Budget): string =>
  [usd && formatUsd(usd), tokens && count(tokens, 'token')].filter(Boolean).join(' and ');
