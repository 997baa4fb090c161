import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { SkillPreview } from '../../api/responses.ts';
import { formatNumber } from '../components/format.ts';
import { DiagnosticList, EmptyState, LoadBoundary } from '../components/status.tsx';
import { TextBlock } from '../components/text.tsx';
import { apiPath, callApi, useLoad } from '../state/api.ts';
import { BEFORE_NAVIGATE } from '../state/route.ts';

const PREVIEW_DEBOUNCE_MS = 300;

interface Props {
  id: string;
  label: string;
  content: string;
  /** The file that the text is previewed as. Without it, the stored skill is previewed and the editor is read-only. */
  draft?: { path?: string; override?: boolean };
  onInput: (content: string) => void;
  onSave: () => void;
  /** Rendered beside the text, instead of the preview. */
  beside?: VNode;
}

/** A file's text, beside the prompt that a step would get with it. */
export function SkillEditor({ id, label, content, draft, onInput, onSave, beside }: Props): VNode {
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
          <h2>Prompt preview</h2>
          {id && <Preview id={id} body={draft ? { ...draft, content } : {}} />}
          {!id && <EmptyState title="No name yet">Name the skill to see its preview.</EmptyState>}
        </section>
      )}
    </div>
  );
}

function Preview({ id, body }: { id: string; body: object }): VNode {
  const wanted = JSON.stringify([id, body]);
  const [debounced, setDebounced] = useState(wanted);
  useEffect(() => {
    const timer = setTimeout(() => setDebounced(wanted), PREVIEW_DEBOUNCE_MS);
    return () => clearTimeout(timer);
  }, [wanted]);
  const load = (): Promise<SkillPreview> => callApi('POST', apiPath`/skills/${id}/preview`, body);
  const loading = useLoad('preview', load, { reloadOn: debounced });
  return (
    <LoadBoundary from={loading.error ? { ...loading, value: undefined } : loading}>
      {({ prompt, tokens, problems }) => (
        <>
          <DiagnosticList problems={problems} />
          {tokens && (
            <p class="aside">
              Estimated tokens: {formatNumber(tokens.body)} in the body, {formatNumber(tokens.listing)} in a listing,{' '}
              {formatNumber(tokens.resources)} in its files, {formatNumber(tokens.shared)} in shared files
            </p>
          )}
          {prompt !== undefined && <TextBlock text={prompt} />}
        </>
      )}
    </LoadBoundary>
  );
}

/** Asks before a navigation or closing the tab loses unsaved text. The returned function navigates without asking. */
export function useUnsavedWarning(unsaved: boolean): (address: string) => void {
  const guard = useRef<AbortController>(undefined);
  useLayoutEffect(() => {
    if (!unsaved) return undefined;
    guard.current = new AbortController();
    const { signal } = guard.current;
    addEventListener('beforeunload', (event) => event.preventDefault(), { signal });
    addEventListener(BEFORE_NAVIGATE, stayUnlessConfirmed, { signal });
    return () => guard.current?.abort();
  }, [unsaved]);
  return (address) => {
    guard.current?.abort();
    location.assign(address);
  };
}

function stayUnlessConfirmed(event: Event): void {
  if (!confirm('Leave without saving your changes?')) event.preventDefault();
}
