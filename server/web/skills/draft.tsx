import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { diffTexts } from '../../../client/diff/text-diff.ts';
import { baseName } from '../../../core/catalog/file-tree.ts';
import type { SkillDetail } from '../../api/responses.ts';
import { ErrorAlert } from '../components/status.tsx';
import { TextBlock, TextDiffs } from '../components/text.tsx';
import { callApi, getSkillApiPath, toWebRequestError, type ActionRunner } from '../state/api.ts';
import { restoreLineEndings, toLineFeeds } from './line-ends.ts';

export interface SkillDraft {
  /** The skill as it was last read or written. */
  skill: SkillDetail;
  /** The editor's text. Null for a binary file. */
  content: string | null;
  isChanged: boolean;
  last?: 'saved' | 'loaded';
  conflict?: EditConflict;
  earlier: readonly ReplacedText[];
  edit: (content: string) => void;
  /** Overwrites exactly the version in `over`. Without `over`, recreates a deleted file. */
  write: (over?: SkillDetail) => Promise<void>;
  load: (onDisk: SkillDetail) => void;
  restore: (earlier: ReplacedText) => void;
  discard: (earlier: ReplacedText) => void;
}

const getEditorText = ({ content }: SkillDetail): string | null => (content === null ? null : toLineFeeds(content));

/** The state of editing one file. No action loses text: what is replaced stays in `earlier` until it is discarded. */
export function useSkillDraft(first: SkillDetail): SkillDraft {
  const [skill, setSkill] = useState(first);
  const [typed, setTyped] = useState<string>();
  const [last, setLast] = useState<SkillDraft['last']>();
  const [conflict, setConflict] = useState<EditConflict>();
  const [earlier, setEarlier] = useState<readonly ReplacedText[]>([]);
  const content = typed ?? getEditorText(skill);
  const isChanged = content !== getEditorText(skill) || conflict !== undefined;
  const keep = (title: string, text: string | null, isDraft: boolean): void => {
    if (text !== null) setEarlier((all) => [...all.filter((each) => each.text !== text), { title, text, isDraft }]);
  };
  const keepDraft = (): void => (isChanged ? keep('Your unsaved text', content, true) : undefined);
  const discard = (one: ReplacedText): void => setEarlier((all) => all.filter((each) => each !== one));
  const adopt = (now: SkillDetail, how: SkillDraft['last']): void => {
    setSkill(now);
    setConflict(undefined);
    setLast(how);
  };
  const state = { skill, content, isChanged, last, conflict, earlier };
  return {
    ...state,
    discard,
    edit: setTyped,
    async write(over) {
      const { path, content: stored } = over ?? skill;
      const edit = { path, content: restoreLineEndings(stored ?? '', content ?? '') };
      try {
        const body = over ? { ...edit, version: over.version } : { ...edit, restore: true };
        adopt(await callApi('PUT', getSkillApiPath(skill.id), body), 'saved');
        if (over && getEditorText(over) !== getEditorText(skill))
          keep('The text that you replaced', getEditorText(over), false);
      } catch (error) {
        if (toWebRequestError(error).status !== 409) throw error;
        const found = await findEditConflict(skill);
        setConflict(found);
        if (!over && found.kind !== 'changed') throw error;
      }
    },
    load(onDisk) {
      keepDraft();
      setTyped(undefined);
      adopt(onDisk, 'loaded');
    },
    restore(one) {
      keepDraft();
      setTyped(one.text);
      discard(one);
    },
  };
}

type EditConflict =
  | { kind: 'changed'; onDisk: SkillDetail }
  /** The file is gone, and the skill has a new file with the same name. */
  | { kind: 'moved'; onDisk: SkillDetail }
  | { kind: 'deleted'; onDisk?: undefined };

/** Returns undefined if the file does not exist or is read-only. */
async function readEditable(id: string, file?: string): Promise<SkillDetail | undefined> {
  try {
    const skill = await callApi<SkillDetail>('GET', getSkillApiPath(id, file));
    return skill.editable ? skill : undefined;
  } catch (error) {
    if (toWebRequestError(error).status === 404) return undefined;
    throw error;
  }
}

/** Finds out what happened on disk to the file that was opened. */
async function findEditConflict({ id, path, files, sharedFiles }: SkillDetail): Promise<EditConflict> {
  const changed = await readEditable(id, path);
  if (changed) return { kind: 'changed', onDisk: changed };
  const now = await readEditable(id);
  const known = new Set([...files, ...sharedFiles]);
  const present = now ? [...now.files, ...now.sharedFiles] : [];
  const named = present.filter((file) => !known.has(file) && baseName(file) === baseName(path));
  const inSameFolder = named.find((file) => file.split('/').at(-2) === path.split('/').at(-2));
  const moved = named.length > 0 ? await readEditable(id, inSameFolder ?? named[0]) : undefined;
  return moved ? { kind: 'moved', onDisk: moved } : { kind: 'deleted' };
}

/** `act` runs the chosen resolution, and shows its error. */
export function ConflictNotice({ draft, act }: { draft: SkillDraft; act: ActionRunner }): VNode | null {
  if (!draft.conflict) return null;
  const { kind, onDisk } = draft.conflict;
  const what = {
    changed: 'has changed since it was read. Your text is on the left, and the text on disk is on the right.',
    moved: `has been moved to ${onDisk?.path}. Your text is on the left, and the text on disk is on the right.`,
    deleted: 'has been deleted or moved since it was read. Your text is still here.',
  }[kind];
  return (
    <ErrorAlert error={{ message: `Not saved: ${draft.skill.path} ${what}` }}>
      <span class="buttons">
        {onDisk && (
          <>
            <button onClick={() => act(async () => draft.load(onDisk))}>Load the newer text</button>
            <button class="danger" onClick={() => act(() => draft.write(onDisk))}>
              Replace it with mine
            </button>
          </>
        )}
        {kind !== 'changed' && <button onClick={() => act(() => draft.write())}>Save it at its old path</button>}
      </span>
    </ErrorAlert>
  );
}

export function ConflictDiff({ mine, onDisk }: { mine: string; onDisk: SkillDetail }): VNode {
  const diff = useMemo(() => diffTexts({ before: mine, after: toLineFeeds(onDisk.content ?? '') }), [mine, onDisk]);
  return <div class="differences">{diff && <TextDiffs diffs={[{ name: 'Lines that differ', ...diff }]} />}</div>;
}

export function TextOnDisk({ onDisk: { content } }: { onDisk: SkillDetail }): VNode {
  return (
    <label class="source">
      <span>On disk now</span>
      <textarea readOnly spellcheck={false} value={toLineFeeds(content ?? '(It is not UTF-8 text.)')} />
    </label>
  );
}

/** The side of a conflict that the user did not choose. */
interface ReplacedText {
  title: string;
  text: string;
  /** Whether it was typed here and is saved nowhere. */
  isDraft: boolean;
}

export function ReplacedTexts({ draft }: { draft: SkillDraft }): VNode[] {
  return draft.earlier.map((earlier) => (
    <section class="card padded earlier-text" aria-label={earlier.title}>
      <h2>{earlier.title}</h2>
      <TextBlock text={earlier.text} />
      <div class="buttons">
        <button onClick={() => draft.restore(earlier)}>Put it in the editor</button>
        <button onClick={() => draft.discard(earlier)}>Discard it</button>
      </div>
    </section>
  ));
}
