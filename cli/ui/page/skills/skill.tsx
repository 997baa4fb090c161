import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { SkillDetail, SkillList } from '../../api.ts';
import { api, call } from '../client.ts';
import { useAction, useGet } from '../load.ts';
import { Confirm } from '../parts/controls.tsx';
import { Alert, Empty, Loaded } from '../parts/states.tsx';
import { here, href, useTitle } from '../route.ts';
import type { Query } from '../route.ts';
import { Editor } from './editor.tsx';
import { Traits } from './traits.tsx';
import { useUnsaved } from './unsaved.ts';

const pathTo = (id: string, file?: string): string => (file ? api`/skills/${id}?path=${file}` : api`/skills/${id}`);

export function SkillPage({ id, query }: { id: string; query: Query }): VNode {
  const loading = useGet<SkillDetail>(pathTo(id, query.file));
  useTitle(id);
  return <Loaded from={loading}>{(skill) => <Skill key={skill.path} first={skill} />}</Loaded>;
}

function Skill({ first }: { first: SkillDetail }): VNode {
  const [skill, setSkill] = useState(first);
  const [draft, setDraft] = useState<string>();
  const [deleting, setDeleting] = useState(false);
  const { busy, fault, act } = useAction();
  const { id, path, editable, files } = skill;
  // A text area knows only \n, and a file keeps the line ends that it has.
  const stored = skill.content?.replaceAll('\r\n', '\n') ?? null;
  const lineEnd = skill.content?.includes('\r\n') ? '\r\n' : '\n';
  const content = draft ?? stored;
  const unsaved = content !== stored;
  const leave = useUnsaved(unsaved);
  const read = (): Promise<SkillDetail> => call('GET', pathTo(id, path));
  const write = async ({ version }: SkillDetail): Promise<void> =>
    setSkill(await call('PUT', pathTo(id), { path, content: content?.replaceAll('\n', lineEnd), version }));
  const save = (): void => act(() => write(skill));
  const discard = async (): Promise<void> => {
    setSkill(await read());
    setDraft(undefined);
  };
  return (
    <>
      <div class="heading">
        <h1>{id}</h1>
        <span class="aside" role="status">
          {unsaved ? 'Not saved' : skill !== first && 'Saved. The next run uses it.'}
        </span>
        <div class="buttons">
          {editable ? (
            <>
              <button class="danger" onClick={() => setDeleting(true)}>
                Delete
              </button>
              <button class="solid" disabled={!unsaved} aria-busy={busy} onClick={save} title="Ctrl+S">
                Save
              </button>
            </>
          ) : (
            <ReadOnly id={id} />
          )}
        </div>
      </div>
      <p class="lead">{skill.description}</p>
      <Traits skill={skill} />
      <Alert fault={fault}>
        {fault?.status === 409 && (
          <span class="buttons">
            <button onClick={() => act(discard)}>Load the newer text</button>
            <button class="danger" onClick={() => act(async () => write(await read()))}>
              Replace it with mine
            </button>
          </span>
        )}
      </Alert>
      {files.length > 1 && (
        <nav class="tabs" aria-label="Files">
          {files.map((file) => (
            <a href={here({ file })} aria-current={file === path && 'true'}>
              {file}
            </a>
          ))}
        </nav>
      )}
      {content === null ? (
        <Empty title="This file is no text">No model is given it.</Empty>
      ) : (
        <Editor
          id={id}
          label={path}
          content={content}
          draft={editable ? { path } : undefined}
          onInput={setDraft}
          onSave={save}
        />
      )}
      {deleting && (
        <Deletion skill={skill} onDeleted={() => leave(href(['skills']))} onClose={() => setDeleting(false)} />
      )}
    </>
  );
}

function ReadOnly({ id }: { id: string }): VNode {
  const folder = useGet<SkillList>(api`/skills`).value?.folder;
  return (
    <>
      <span class="aside">Read-only</span>
      {folder !== undefined && (
        <a class="button" href={href(['new-skill'], { overrides: id })}>
          Override in {folder}
        </a>
      )}
    </>
  );
}

function Deletion(props: { skill: SkillDetail; onDeleted: () => void; onClose: () => void }): VNode {
  const { skill, onDeleted, onClose } = props;
  const { id, files, layer, overrides, path, version } = skill;
  const remove = async (): Promise<void> => {
    await call('DELETE', path === files[0] ? api`/skills/${id}?version=${version}` : pathTo(id));
    onDeleted();
  };
  return (
    <Confirm title={`Delete ${id}?`} verb="Delete" danger onConfirm={remove} onClose={onClose}>
      <p>These files are removed from {layer}, unless another skill uses them. That can't be undone.</p>
      <pre class="text said">{files.join('\n')}</pre>
      {overrides.length > 0 && <p>Runs will then get this skill from the layer {overrides.at(-1)}.</p>}
    </Confirm>
  );
}
