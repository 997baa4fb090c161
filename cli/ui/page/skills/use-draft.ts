import { useState } from 'preact/hooks';
import type { OpenedSkill } from '../../skills/types.ts';
import { asFault, call } from '../client.ts';
import { findConflict, skillPath } from './conflict.tsx';
import type { Conflict, EarlierText } from './conflict.tsx';
import { withLineEndsOf, withLineFeeds } from './line-ends.ts';

export interface Draft {
  /** The skill as it was last read or written. */
  skill: OpenedSkill;
  /** The editor's text. Null for a file that is no text. */
  content: string | null;
  isChanged: boolean;
  last?: 'saved' | 'loaded';
  conflict?: Conflict;
  earlier: readonly EarlierText[];
  edit: (content: string) => void;
  /** Replaces the version in `over`, and no other. Without it, writes a file again that is gone. */
  write: (over: OpenedSkill | undefined) => Promise<void>;
  load: (onDisk: OpenedSkill) => void;
  takeBack: (earlier: EarlierText) => void;
  discard: (earlier: EarlierText) => void;
}

const textOf = ({ content }: OpenedSkill): string | null => (content === null ? null : withLineFeeds(content));

/** One file's edit. No step drops a text: whichever is replaced stays in `earlier` until it is discarded. */
export function useDraft(first: OpenedSkill): Draft {
  const [skill, setSkill] = useState(first);
  const [typed, setTyped] = useState<string>();
  const [last, setLast] = useState<Draft['last']>();
  const [conflict, setConflict] = useState<Conflict>();
  const [earlier, setEarlier] = useState<readonly EarlierText[]>([]);
  const content = typed ?? textOf(skill);
  const isChanged = content !== textOf(skill) || conflict !== undefined;
  const keep = (title: string, text: string | null, isDraft: boolean): void => {
    if (text !== null) setEarlier((all) => [...all.filter((each) => each.text !== text), { title, text, isDraft }]);
  };
  const keepDraft = (): void => (isChanged ? keep('Your unsaved text', content, true) : undefined);
  const discard = (one: EarlierText): void => setEarlier((all) => all.filter((each) => each !== one));
  const settle = (now: OpenedSkill, how: Draft['last']): void => {
    setSkill(now);
    setConflict(undefined);
    setLast(how);
  };
  return {
    skill,
    content,
    isChanged,
    last,
    conflict,
    earlier,
    discard,
    edit: setTyped,
    async write(over) {
      const { path, content: stored } = over ?? skill;
      const edit = { path, content: withLineEndsOf(stored ?? '', content ?? '') };
      try {
        const body = over ? { ...edit, version: over.version } : { ...edit, restore: true };
        settle(await call('PUT', skillPath(skill.id), body), 'saved');
        if (over && textOf(over) !== textOf(skill)) keep('The text that you replaced', textOf(over), false);
      } catch (error) {
        if (asFault(error).status !== 409) throw error;
        const found = await findConflict(skill);
        setConflict(found);
        if (!over && found.kind !== 'changed') throw error;
      }
    },
    load(onDisk) {
      keepDraft();
      setTyped(undefined);
      settle(onDisk, 'loaded');
    },
    takeBack(one) {
      keepDraft();
      setTyped(one.text);
      discard(one);
    },
  };
}
