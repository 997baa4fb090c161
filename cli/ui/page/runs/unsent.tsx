import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Text } from '../parts/text.tsx';
import { discardDraft, draftKey, listDrafts } from './drafts.ts';
import type { DraftTarget } from './drafts.ts';
import type { Run } from './use-run.ts';

function canReopen({ startedAt, action, step, wait }: DraftTarget, run: Run | undefined): boolean {
  if (!run || run.startedAt !== startedAt) return false;
  if (step === undefined) return run.actions.some((each) => each === action);
  const node = run.byId.get(step);
  return node !== undefined && (action === 'feedback' || (node.wait === wait && node.health === 'Blocked'));
}

/** Typed text whose dialog can't be opened again: its wait is over, or the run is gone. */
export function UnsentText({ name, run }: { name: string; run?: Run }): VNode {
  const [, setDiscarded] = useState<DraftTarget>();
  const drafts = listDrafts(name).filter(({ target, fields }) => fields.note && !canReopen(target, run));
  return (
    <>
      {drafts.map(({ target, subject, fields: { note = '' } }) => (
        <section key={draftKey(target)} class="card padded unsent" aria-label="Your text">
          <h2>Your text is kept</h2>
          <p class="aside said">You typed it for something that has since been decided, or is gone: {subject}</p>
          <Text text={note} />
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
