import { createContext, type VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { chooseReply, type RunAction } from '../../../client/runs/advice.ts';
import { stepKinds, type StepKind } from '../../../core/api/step-kinds.ts';
import { isDebtSuspension } from '../../../core/run/debt.ts';
import { formatUsd } from '../../../core/run/spending.ts';
import type { StepAction, StepNode } from '../../api/responses.ts';
import { ConfirmDialog } from '../components/controls.tsx';
import { formatNumber, toSentenceCase } from '../components/format.ts';
import { Notice } from '../components/status.tsx';
import { TextBlock } from '../components/text.tsx';
import { apiPath, callApi } from '../state/api.ts';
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
export function ReplyButtons({ step, run }: { step: StepNode; run: PolledRun }): VNode[] {
  const action = chooseReply(step, run);
  if (!action || run.overdue) return [];
  return [<CommandButton command={{ action, step }} solid />, <CommandButton command={{ action: 'reject', step }} />];
}

type DialogProps = { command: CommandTarget; run: PolledRun; onSent: () => void; onClose: () => void };

export function CommandDialog(props: DialogProps): VNode {
  const { command, onSent, onClose } = props;
  const { action, step } = command;
  // Snapshots the run when the dialog opens, so that an update changes neither its fields nor what it answers.
  const [run] = useState(props.run);
  const { startedAt, decisionCount } = run;
  const wait = action === 'feedback' ? undefined : step?.wait;
  const target = { run: run.name, startedAt, action, step: step?.id, wait };
  const isStale = wait !== undefined && props.run.byId.get(step?.id ?? '')?.wait !== wait;
  const send = async (fields: FormData): Promise<void> => {
    const get = (name: string): string | undefined => (fields.get(name) as string | null) || undefined;
    const [note, event, usd, tokens] = ['note', 'event', 'usd', 'tokens'].map(get);
    const budget = (usd ?? tokens) && { usd: usd && Number(usd), tokens: tokens && Number(tokens) };
    const path = step ? apiPath`/runs/${run.name}/steps/${step.id}/${action}` : apiPath`/runs/${run.name}/${action}`;
    const body = action === 'answer' ? { text: note } : { note, event, budget };
    await callApi('POST', path, { startedAt, decisionCount, wait, ...body });
    discardDraft(target);
    onSent();
  };
  const verb = getVerb(command);
  const title = step ? `${verb}: ${step.id}` : `${verb} ${run.name}?`;
  const subject = wait === undefined ? title : `${title}\n${step?.message}`;
  const explanation = command.step ? command.step.message : EFFECTS[command.action];
  return (
    <ConfirmDialog
      title={title}
      verb={step ? verb : `${verb} run`}
      danger={action === 'cancel' || action === 'reject'}
      onConfirm={send}
      onClose={onClose}
      values={readDraft(getDraftKey(target))?.fields}
      onInput={(fields) => saveDraft({ target, subject, fields })}
    >
      {step && <ItemValue step={step} />}
      {action === 'feedback' ? <FeedbackEventSelect /> : <p class="prose">{explanation}</p>}
      {action === 'resume' && <BudgetFields run={run} />}
      <NoteField command={command} run={run} />
      {isStale && <Notice>This wait is over: the step has moved on since you opened this.</Notice>}
    </ConfirmDialog>
  );
}

function NoteField({ command, run }: { command: CommandTarget; run: PolledRun }): VNode {
  const isAnswer = command.action === 'answer';
  const setsRequirements = command.action === 'resume' && isDebtSuspension(run.reason);
  const text = isAnswer ? 'Your answer' : setsRequirements && 'New requirements, which every unfinished step receives';
  return (
    <label>
      {text || 'Note (optional)'}
      {text ? <textarea name="note" rows={4} required={isAnswer} /> : <input name="note" autocomplete="off" />}
      <small>Kept in the run's log with your name. {describeReaders(command, run)}</small>
    </label>
  );
}

const isRetried = ({ phase, continued, reason }: StepNode): boolean =>
  (phase === 'Failed' && !continued) || reason === 'AwaitingDecision';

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
      return run.partial || run.steps.some(isRetried)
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
  if (performedBy === 'person')
    return "It also becomes this step's output, so it goes to the model of each step that depends on it.";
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

/** What a draft was typed for. It keeps the draft out of a later wait, and of a later run with the same name. */
interface DraftTarget {
  run: string;
  startedAt?: number;
  action: RunAction | StepAction;
  step?: string;
  wait?: number;
}

/** Text typed into a command dialog. It is kept in session storage until the run accepts the command. */
interface CommandDraft {
  target: DraftTarget;
  /** The question that it answers, or the title of its dialog. */
  subject: string;
  /** The form's values, by field name. */
  fields: Record<string, string>;
}

const KEY_PREFIX = 'draft ';

/** Drafts that session storage refused, as when it is full. They last until a reload. */
const unstored = new Map<string, CommandDraft>();

const getDraftKey = ({ run, startedAt, action, step, wait }: DraftTarget): string =>
  KEY_PREFIX + JSON.stringify([run, startedAt, action, step, wait]);

const readDraft = (key: string): CommandDraft | undefined =>
  unstored.get(key) ?? (JSON.parse(sessionStorage.getItem(key) ?? 'null') as CommandDraft | null) ?? undefined;

function listDrafts(run: string): CommandDraft[] {
  const keys = new Set([...Object.keys(sessionStorage), ...unstored.keys()]);
  const drafts = [...keys].flatMap((key) => (key.startsWith(KEY_PREFIX) ? (readDraft(key) ?? []) : []));
  return drafts.filter(({ target }) => target.run === run);
}

function discardDraft(target: DraftTarget): void {
  sessionStorage.removeItem(getDraftKey(target));
  unstored.delete(getDraftKey(target));
}

function saveDraft(draft: CommandDraft): void {
  discardDraft(draft.target);
  if (!Object.values(draft.fields).some(Boolean)) return;
  try {
    sessionStorage.setItem(getDraftKey(draft.target), JSON.stringify(draft));
  } catch {
    unstored.set(getDraftKey(draft.target), draft);
  }
}

function canReopen({ startedAt, action, step, wait }: DraftTarget, run: PolledRun | undefined): boolean {
  if (!run || run.startedAt !== startedAt) return false;
  if (step === undefined) return run.actions.some((each) => each === action);
  const node = run.byId.get(step);
  return node !== undefined && (action === 'feedback' || (node.wait === wait && node.health === 'Blocked'));
}

/** Shows drafts whose dialog can't be reopened, because the wait is over or the run is gone. */
export function UnsentText({ name, run }: { name: string; run?: PolledRun }): VNode[] {
  const [, setDiscarded] = useState<DraftTarget>();
  const discard = (target: DraftTarget): void => {
    discardDraft(target);
    setDiscarded(target);
  };
  const drafts = listDrafts(name).filter(({ target, fields }) => fields.note && !canReopen(target, run));
  return drafts.map(({ target, subject, fields: { note = '' } }) => (
    <section key={getDraftKey(target)} class="card padded unsent" aria-label="Your text">
      <h2>Your text is kept</h2>
      <p class="aside prose">You typed it for something that has since been decided, or is gone: {subject}</p>
      <TextBlock text={note} />
      <button onClick={() => discard(target)}>Discard</button>
    </section>
  ));
}
