// Text typed into a command dialog is kept in session storage until the run accepts the command.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { RunAction } from '../../../client/runs/advice.ts';
import type { StepAction } from '../../api/responses.ts';
import { TextBlock } from '../components/text.tsx';
import type { PolledRun } from './use-run.ts';

/** What a draft was typed for. It keeps the draft out of a later wait, and of a later run with the same name. */
interface DraftTarget {
  run: string;
  startedAt?: number;
  action: RunAction | StepAction;
  step?: string;
  wait?: number;
}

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

export const loadDraft = (target: DraftTarget): CommandDraft | undefined => readDraft(getDraftKey(target));

function listDrafts(run: string): CommandDraft[] {
  const keys = new Set([...Object.keys(sessionStorage), ...unstored.keys()]);
  const drafts = [...keys].flatMap((key) => (key.startsWith(KEY_PREFIX) ? (readDraft(key) ?? []) : []));
  return drafts.filter(({ target }) => target.run === run);
}

export function discardDraft(target: DraftTarget): void {
  sessionStorage.removeItem(getDraftKey(target));
  unstored.delete(getDraftKey(target));
}

export function saveDraft(draft: CommandDraft): void {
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
export function UnsentText({ name, run }: { name: string; run?: PolledRun }): VNode {
  const [, setDiscarded] = useState<DraftTarget>();
  const drafts = listDrafts(name).filter(({ target, fields }) => fields.note && !canReopen(target, run));
  return (
    <>
      {drafts.map(({ target, subject, fields: { note = '' } }) => (
        <section key={getDraftKey(target)} class="card padded unsent" aria-label="Your text">
          <h2>Your text is kept</h2>
          <p class="aside prose">You typed it for something that has since been decided, or is gone: {subject}</p>
          <TextBlock text={note} />
          <button
            onClick={() => {
              discardDraft(target);
              setDiscarded(target);
            }}
          >
            Discard
          </button>
        </section>
      ))}
    </>
  );
}
