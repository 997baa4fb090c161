// What is typed into a run's dialogs is kept in the tab's session storage until the run accepts it.
import type { RunAction, StepAction } from '../../api.ts';

/** What a draft was typed for. One for an earlier wait, or an earlier run of the name, is never put into a later dialog. */
export interface DraftTarget {
  run: string;
  startedAt?: number;
  action: RunAction | StepAction;
  step?: string;
  wait?: number;
}

export interface Draft {
  target: DraftTarget;
  /** The question that it answers, or the title of its dialog. */
  subject: string;
  /** By the name of the form's field. */
  fields: Record<string, string>;
}

const PREFIX = 'draft ';

/** The drafts that the storage refused, as it does when it is full. They last until a reload. */
const unstored = new Map<string, Draft>();

export const draftKey = ({ run, startedAt, action, step, wait }: DraftTarget): string =>
  PREFIX + JSON.stringify([run, startedAt, action, step, wait]);

const read = (key: string): Draft | undefined =>
  unstored.get(key) ?? (JSON.parse(sessionStorage.getItem(key) ?? 'null') as Draft | null) ?? undefined;

export const loadDraft = (target: DraftTarget): Draft | undefined => read(draftKey(target));

export function listDrafts(run: string): Draft[] {
  const keys = new Set([...Object.keys(sessionStorage), ...unstored.keys()]);
  const drafts = [...keys].flatMap((key) => (key.startsWith(PREFIX) ? (read(key) ?? []) : []));
  return drafts.filter(({ target }) => target.run === run);
}

export function discardDraft(target: DraftTarget): void {
  sessionStorage.removeItem(draftKey(target));
  unstored.delete(draftKey(target));
}

export function saveDraft(draft: Draft): void {
  discardDraft(draft.target);
  if (!Object.values(draft.fields).some(Boolean)) return;
  try {
    sessionStorage.setItem(draftKey(draft.target), JSON.stringify(draft));
  } catch {
    unstored.set(draftKey(draft.target), draft);
  }
}
