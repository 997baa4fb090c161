import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { SkillPreview } from '../../api.ts';
import { api, call } from '../client.ts';
import { number } from '../format.ts';
import { useLoad } from '../load.ts';
import { Empty, Loaded, Problems } from '../parts/states.tsx';
import { Text } from '../parts/text.tsx';

const PAUSE_MS = 300;

interface Props {
  id: string;
  label: string;
  content: string;
  /** What to preview the text as. Without it, the skill is previewed as it is stored, and can't be edited. */
  draft?: { path?: string; override?: boolean };
  onInput: (content: string) => void;
  onSave: () => void;
  /** Stands beside the text, in place of the preview. */
  beside?: VNode;
}

/** A file's text beside what a step would be told with it. */
export function Editor({ id, label, content, draft, onInput, onSave, beside }: Props): VNode {
  const save = (event: KeyboardEvent): void => {
    if (!draft || event.key !== 's' || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    onSave();
  };
  return (
    <div class="halves">
      <label class="source">
        <span>{label}</span>
        <textarea
          value={content}
          readOnly={!draft}
          spellcheck={false}
          onInput={(event) => onInput(event.currentTarget.value)}
          onKeyDown={save}
        />
      </label>
      {beside ?? (
        <section aria-label="Preview">
          <h2>What a step is told</h2>
          {id ? (
            <Preview id={id} body={draft ? { ...draft, content } : {}} />
          ) : (
            <Empty title="No name yet">Name the skill to see its preview.</Empty>
          )}
        </section>
      )}
    </div>
  );
}

function Preview({ id, body }: { id: string; body: object }): VNode {
  const wanted = JSON.stringify([id, body]);
  const [settled, settle] = useState(wanted);
  useEffect(() => {
    const timer = setTimeout(() => settle(wanted), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [wanted]);
  const loading = useLoad('preview', () => call<SkillPreview>('POST', api`/skills/${id}/preview`, body), {
    on: settled,
  });
  return (
    <Loaded from={loading.fault ? { ...loading, value: undefined } : loading}>
      {({ prompt, tokens, problems }) => (
        <>
          <Problems problems={problems} />
          {tokens && (
            <p class="aside">
              Estimated tokens: {number(tokens.body)} in the body, {number(tokens.listing)} in a listing,{' '}
              {number(tokens.resources)} in its files, {number(tokens.shared)} in shared files
            </p>
          )}
          {prompt !== undefined && <Text text={prompt} />}
        </>
      )}
    </Loaded>
  );
}
