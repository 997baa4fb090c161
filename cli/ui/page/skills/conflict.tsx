// What the editor shows where a file changed on disk after it was opened.
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { nameOf } from '../../../../core/catalog/load/file-tree.ts';
import { diffTexts } from '../../../diff/text-diff.ts';
import type { OpenedSkill } from '../../skills/types.ts';
import { api, asFault, call } from '../client.ts';
import { TextDiffs } from '../compare/lines.tsx';
import { Alert } from '../parts/states.tsx';
import { Text } from '../parts/text.tsx';
import { withLineFeeds } from './line-ends.ts';

export type Conflict =
  | { kind: 'changed'; onDisk: OpenedSkill }
  /** The file is gone, and the skill has a new one of the same name. */
  | { kind: 'moved'; onDisk: OpenedSkill }
  | { kind: 'deleted'; onDisk?: undefined };

export const skillPath = (id: string, file?: string): string =>
  file ? api`/skills/${id}?path=${file}` : api`/skills/${id}`;

/** Nothing where there is no such file that can be changed. */
async function readEditable(id: string, file?: string): Promise<OpenedSkill | undefined> {
  try {
    const skill = await call<OpenedSkill>('GET', skillPath(id, file));
    return skill.editable ? skill : undefined;
  } catch (error) {
    if (asFault(error).status === 404) return undefined;
    throw error;
  }
}

/** What has become of the file that was opened. */
export async function findConflict({ id, path, files, sharedFiles }: OpenedSkill): Promise<Conflict> {
  const changed = await readEditable(id, path);
  if (changed) return { kind: 'changed', onDisk: changed };
  const now = await readEditable(id);
  const known = new Set([...files, ...sharedFiles]);
  const named = [...(now?.files ?? []), ...(now?.sharedFiles ?? [])].filter(
    (file) => !known.has(file) && nameOf(file) === nameOf(path),
  );
  const inSameFolder = named.find((file) => file.split('/').at(-2) === path.split('/').at(-2));
  const moved = named.length > 0 ? await readEditable(id, inSameFolder ?? named[0]) : undefined;
  return moved ? { kind: 'moved', onDisk: moved } : { kind: 'deleted' };
}

interface Props {
  path: string;
  conflict: Conflict;
  onReplace: (onDisk: OpenedSkill) => void;
  onLoad: (onDisk: OpenedSkill) => void;
  onRestore: () => void;
}

export function ConflictNotice({ path, conflict: { kind, onDisk }, onReplace, onLoad, onRestore }: Props): VNode {
  const what = {
    changed: 'has changed since it was read. Your text is on the left, and the text on disk is on the right.',
    moved: `has been moved to ${onDisk?.path}. Your text is on the left, and the text on disk is on the right.`,
    deleted: 'has been deleted or moved since it was read. Your text is still here.',
  }[kind];
  return (
    <Alert fault={{ message: `Not saved: ${path} ${what}` }}>
      <span class="buttons">
        {onDisk && (
          <>
            <button onClick={() => onLoad(onDisk)}>Load the newer text</button>
            <button class="danger" onClick={() => onReplace(onDisk)}>
              Replace it with mine
            </button>
          </>
        )}
        {kind !== 'changed' && <button onClick={onRestore}>Save it at its old path</button>}
      </span>
    </Alert>
  );
}

export function Differences({ mine, onDisk }: { mine: string; onDisk: OpenedSkill }): VNode {
  const diff = useMemo(() => diffTexts({ before: mine, after: withLineFeeds(onDisk.content ?? '') }), [mine, onDisk]);
  return <div class="differences">{diff && <TextDiffs diffs={[{ name: 'Lines that differ', ...diff }]} />}</div>;
}

export function TextOnDisk({ onDisk: { content } }: { onDisk: OpenedSkill }): VNode {
  return (
    <label class="source">
      <span>On disk now</span>
      <textarea readOnly spellcheck={false} value={withLineFeeds(content ?? '(It is not UTF-8 text.)')} />
    </label>
  );
}

/** The side of a conflict that was not chosen. */
export interface EarlierText {
  title: string;
  text: string;
  /** Whether it was typed here, and is stored nowhere. */
  isDraft: boolean;
}

export function Earlier(props: { earlier: EarlierText; onEdit: () => void; onDiscard: () => void }): VNode {
  const { earlier, onEdit, onDiscard } = props;
  return (
    <section class="card padded earlier-text" aria-label={earlier.title}>
      <h2>{earlier.title}</h2>
      <Text text={earlier.text} />
      <div class="buttons">
        <button onClick={onEdit}>Put it in the editor</button>
        <button onClick={onDiscard}>Discard it</button>
      </div>
    </section>
  );
}
