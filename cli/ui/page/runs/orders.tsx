import { createContext } from 'preact';
import type { VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { isHalt } from '../../../../core/learning/halt.ts';
import { formatUsd } from '../../../../core/run/spending.ts';
import type { RunAction, StepAction, StepNode } from '../../api.ts';
import { api, call } from '../client.ts';
import { number, sentence } from '../format.ts';
import { Confirm } from '../parts/controls.tsx';
import { discardDraft, loadDraft, saveDraft } from './drafts.ts';
import { EventChoice } from './feedback.tsx';
import { ItemValue } from './item.tsx';
import type { Run } from './use-run.ts';

export type Order = { action: RunAction; step?: undefined } | { action: StepAction; step: StepNode };

/** Opens the dialog for an order. It belongs to the page, so an update that moves a button does not close it. */
export const Ask = createContext<(order: Order) => void>(() => undefined);

const REPLIES: Record<string, StepAction> = {
  AwaitingApproval: 'approve',
  AwaitingAnswer: 'answer',
  AwaitingDecision: 'approve',
};

const EFFECTS: Record<RunAction, string> = {
  cancel: 'Steps at work are stopped. What is finished is kept, and a retry goes on from it.',
  retry: 'The run goes on from its last commit. Finished steps and turns are not paid for again.',
  suspend: 'Calls in flight end first. Then nothing starts until the run is resumed.',
  resume: 'The run goes on from where it stopped.',
};

function verbOf({ action, step }: Order): string {
  if (action === 'feedback') return 'Give feedback';
  return action === 'approve' && step.reason === 'AwaitingDecision' ? 'Try again' : sentence(action);
}

export function OrderButton({ order, solid }: { order: Order; solid?: boolean }): VNode {
  const ask = useContext(Ask);
  const stops = order.action === 'cancel' || order.action === 'reject';
  return (
    <button class={solid ? 'solid' : stops ? 'danger' : undefined} onClick={() => ask(order)}>
      {verbOf(order)}
      {order.step ? '' : ' run'}
    </button>
  );
}

/** The buttons of a step that waits for a person. A fan takes on an item's reason, but it is the item that waits. */
export function Replies({ step, run }: { step: StepNode; run: Run }): VNode | null {
  const action = REPLIES[step.reason ?? ''];
  if (!action || step.health !== 'Blocked' || run.overdue || speaksForItem(step, run)) return null;
  return (
    <>
      <OrderButton order={{ action, step }} solid />
      <OrderButton order={{ action: 'reject', step }} />
    </>
  );
}

export const speaksForItem = (step: StepNode, run: Run): boolean =>
  (step.items !== undefined || run.partial) &&
  run.steps.some(({ itemOf, reason }) => itemOf === step.id && reason === step.reason);

export function OrderDialog(props: { order: Order; run: Run; onGiven: () => void; onClose: () => void }): VNode {
  const { order, onGiven, onClose } = props;
  const { action, step } = order;
  // The run and the step as they were when it opened. An update changes neither its fields nor what it answers.
  const [run] = useState(props.run);
  const { startedAt, decisionCount } = run;
  const wait = action === 'feedback' ? undefined : step?.wait;
  const target = { run: run.name, startedAt, action, step: step?.id, wait };
  const isStale = wait !== undefined && props.run.byId.get(step?.id ?? '')?.wait !== wait;
  const give = async (fields: FormData): Promise<void> => {
    const [note, event, usd, tokens] = ['note', 'event', 'usd', 'tokens'].map(
      (name) => (fields.get(name) as string | null) || undefined,
    );
    const budget = (usd ?? tokens) && { usd: usd && Number(usd), tokens: tokens && Number(tokens) };
    const path = step ? api`/runs/${run.name}/steps/${step.id}/${action}` : api`/runs/${run.name}/${action}`;
    await call('POST', path, {
      startedAt,
      decisionCount,
      wait,
      ...(action === 'answer' ? { text: note } : { note, event, budget }),
    });
    discardDraft(target);
    onGiven();
  };
  const verb = verbOf(order);
  const title = step ? `${verb}: ${step.id}` : `${verb} ${run.name}?`;
  return (
    <Confirm
      title={title}
      verb={step ? verb : `${verb} run`}
      danger={action === 'cancel' || action === 'reject'}
      onConfirm={give}
      onClose={onClose}
      values={loadDraft(target)?.fields}
      onInput={(fields) =>
        saveDraft({ target, subject: wait === undefined ? title : `${title}\n${step?.message}`, fields })
      }
    >
      {step && <ItemValue step={step} />}
      {action === 'feedback' ? <EventChoice /> : <p class="said">{step ? step.message : EFFECTS[order.action]}</p>}
      {action === 'resume' && <BudgetFields run={run} />}
      <NoteField order={order} run={run} />
      {isStale && (
        <p class="notice" data-health="Concern">
          This wait is over: the step has moved on since you opened this.
        </p>
      )}
    </Confirm>
  );
}

function NoteField({ order, run }: { order: Order; run: Run }): VNode {
  const { action } = order;
  const requires = action === 'resume' && isHalt(run.reason) && 'New requirements, which every unfinished step is told';
  const text = action === 'answer' ? 'Your answer' : requires;
  return (
    <label>
      {text || 'Note (optional)'}
      {text ? (
        <textarea name="note" rows={4} required={action === 'answer'} />
      ) : (
        <input name="note" autocomplete="off" />
      )}
      <small>Kept in the run's log with your name. {describeReaders(order, run)}</small>
    </label>
  );
}

/** Who else reads the note. It follows `core/run/fold-command.ts`. */
function describeReaders(order: Order, run: Run): string {
  switch (order.action) {
    case 'answer':
      return 'It goes to the model.';
    case 'approve':
      if (order.step.kind === 'approval')
        return "It also becomes this step's output, so it goes to the model of each step that depends on it.";
      if (order.step.kind === 'script') return "It also goes to this step's script, and to no model.";
      return order.step.kind
        ? "It also goes to this step's model."
        : 'It also goes to the model of this step, or of the steps after it.';
    case 'reject':
      return 'It also becomes the reason why the step failed, which goes to the model of a step that runs after it, or in a retry.';
    case 'retry':
      return run.partial ||
        run.steps.some(
          ({ phase, continued, reason }) => (phase === 'Failed' && !continued) || reason === 'AwaitingDecision',
        )
        ? 'It also goes to the model of each failed step that runs again.'
        : 'It goes to no model.';
    case 'resume':
      return isHalt(run.reason) ? 'They go to the model of each such step.' : 'It goes to no model.';
    case 'feedback':
      return 'It goes to no model in this run. A lesson that is drafted for the catalog may quote it.';
    case 'cancel':
    case 'suspend':
      return 'It goes to no model.';
  }
}

/** Only a limit that the run has can be raised. Its status does not say which those are. */
function BudgetFields({ run: { budget, partial } }: { run: Run }): VNode {
  const { usd, tokens } = budget?.limit ?? {};
  return (
    <>
      {(usd !== undefined || partial) && (
        <label>
          New total in dollars {usd !== undefined && `(now ${formatUsd(usd)})`}
          <input name="usd" type="number" min={usd ?? 0} step="any" />
        </label>
      )}
      {(tokens !== undefined || partial) && (
        <label>
          New total in tokens {tokens !== undefined && `(now ${number(tokens)})`}
          <input name="tokens" type="number" min={tokens ?? 1} step={1} />
        </label>
      )}
    </>
  );
}
