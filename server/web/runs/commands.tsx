import { createContext, type VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { chooseReply, type RunAction } from '../../../client/runs/advice.ts';
import { stepKinds, type StepKind } from '../../../core/api/step-kinds.ts';
import { isDebtSuspension } from '../../../core/run/debt.ts';
import { formatUsd } from '../../../core/run/spending.ts';
import type { StepAction, StepNode } from '../../api/responses.ts';
import { ConfirmDialog } from '../components/controls.tsx';
import { formatNumber, toSentenceCase } from '../components/format.ts';
import { apiPath, callApi } from '../state/api.ts';
import { discardDraft, loadDraft, saveDraft } from './drafts.tsx';
import { FeedbackEventSelect } from './feedback.tsx';
import { ItemValue } from './steps.tsx';
import type { PolledRun } from './use-run.ts';

export type CommandTarget = { action: RunAction; step?: undefined } | { action: StepAction; step: StepNode };

/** Opens a command's dialog. The run page owns the dialog, so an update that moves the button doesn't close it. */
export const OpenCommandDialog = createContext<(command: CommandTarget) => void>(() => undefined);

const EFFECTS: Record<RunAction, string> = {
  cancel: 'Running steps are stopped. Finished work is kept, and a retry continues from it.',
  retry: 'The run continues from its last commit. Finished steps and turns are not paid for again.',
  suspend: 'Calls in flight end first. Then nothing starts until the run is resumed.',
  resume: 'The run continues from where it stopped.',
};

function getVerb({ action, step }: CommandTarget): string {
  if (action === 'feedback') return 'Give feedback';
  return action === 'approve' && step.reason === 'AwaitingDecision' ? 'Try again' : toSentenceCase(action);
}

export function CommandButton({ command, solid }: { command: CommandTarget; solid?: boolean }): VNode {
  const openDialog = useContext(OpenCommandDialog);
  const stops = command.action === 'cancel' || command.action === 'reject';
  return (
    <button class={solid ? 'solid' : stops ? 'danger' : undefined} onClick={() => openDialog(command)}>
      {getVerb(command)}
      {command.step ? '' : ' run'}
    </button>
  );
}

/** The buttons of a step that waits for a user's reply. */
export function ReplyButtons({ step, run }: { step: StepNode; run: PolledRun }): VNode | null {
  const action = chooseReply(step, run);
  if (!action || run.overdue) return null;
  return (
    <>
      <CommandButton command={{ action, step }} solid />
      <CommandButton command={{ action: 'reject', step }} />
    </>
  );
}

export function CommandDialog(props: {
  command: CommandTarget;
  run: PolledRun;
  onSent: () => void;
  onClose: () => void;
}): VNode {
  const { command, onSent, onClose } = props;
  const { action, step } = command;
  // Snapshots the run when the dialog opens, so that an update changes neither its fields nor what it answers.
  const [run] = useState(props.run);
  const { startedAt, decisionCount } = run;
  const wait = action === 'feedback' ? undefined : step?.wait;
  const target = { run: run.name, startedAt, action, step: step?.id, wait };
  const isStale = wait !== undefined && props.run.byId.get(step?.id ?? '')?.wait !== wait;
  const send = async (fields: FormData): Promise<void> => {
    const [note, event, usd, tokens] = ['note', 'event', 'usd', 'tokens'].map(
      (name) => (fields.get(name) as string | null) || undefined,
    );
    const budget = (usd ?? tokens) && { usd: usd && Number(usd), tokens: tokens && Number(tokens) };
    const path = step ? apiPath`/runs/${run.name}/steps/${step.id}/${action}` : apiPath`/runs/${run.name}/${action}`;
    await callApi('POST', path, {
      startedAt,
      decisionCount,
      wait,
      ...(action === 'answer' ? { text: note } : { note, event, budget }),
    });
    discardDraft(target);
    onSent();
  };
  const verb = getVerb(command);
  const title = step ? `${verb}: ${step.id}` : `${verb} ${run.name}?`;
  return (
    <ConfirmDialog
      title={title}
      verb={step ? verb : `${verb} run`}
      danger={action === 'cancel' || action === 'reject'}
      onConfirm={send}
      onClose={onClose}
      values={loadDraft(target)?.fields}
      onInput={(fields) =>
        saveDraft({ target, subject: wait === undefined ? title : `${title}\n${step?.message}`, fields })
      }
    >
      {step && <ItemValue step={step} />}
      {action === 'feedback' ? (
        <FeedbackEventSelect />
      ) : (
        <p class="prose">{step ? step.message : EFFECTS[command.action]}</p>
      )}
      {action === 'resume' && <BudgetFields run={run} />}
      <NoteField command={command} run={run} />
      {isStale && (
        <p class="notice" data-health="Concern">
          This wait is over: the step has moved on since you opened this.
        </p>
      )}
    </ConfirmDialog>
  );
}

function NoteField({ command, run }: { command: CommandTarget; run: PolledRun }): VNode {
  const { action } = command;
  const requires =
    action === 'resume' && isDebtSuspension(run.reason) && 'New requirements, which every unfinished step receives';
  const text = action === 'answer' ? 'Your answer' : requires;
  return (
    <label>
      {text || 'Note (optional)'}
      {text ? (
        <textarea name="note" rows={4} required={action === 'answer'} />
      ) : (
        <input name="note" autocomplete="off" />
      )}
      <small>Kept in the run's log with your name. {describeReaders(command, run)}</small>
    </label>
  );
}

/** Says who else reads the note. This must match `core/run/replay-commands.ts`. */
function describeReaders(command: CommandTarget, run: PolledRun): string {
  switch (command.action) {
    case 'answer':
      return 'It goes to the model.';
    case 'approve':
      return describeApprovalReaders(command.step.kind);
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
      return isDebtSuspension(run.reason) ? 'They go to the model of each such step.' : 'It goes to no model.';
    case 'feedback':
      return 'It goes to no model in this run. A lesson that is drafted for the catalog may quote it.';
    case 'cancel':
    case 'suspend':
      return 'It goes to no model.';
  }
}

function describeApprovalReaders(kind: StepKind | undefined): string {
  if (!kind) return 'It also goes to the model of this step, or of the steps after it.';
  const { performedBy, runsScript } = stepKinds[kind];
  if (performedBy === 'person') {
    return "It also becomes this step's output, so it goes to the model of each step that depends on it.";
  }
  return runsScript ? "It also goes to this step's script, and to no model." : "It also goes to this step's model.";
}

/** Only a limit that the run already has can be raised. The Workflow's status doesn't say which those are. */
function BudgetFields({ run: { budget, partial } }: { run: PolledRun }): VNode {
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
          New total in tokens {tokens !== undefined && `(now ${formatNumber(tokens)})`}
          <input name="tokens" type="number" min={tokens ?? 1} step={1} />
        </label>
      )}
    </>
  );
}
