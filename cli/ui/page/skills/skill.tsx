import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { SkillList } from '../../api.ts';
import type { OpenedSkill } from '../../skills/types.ts';
import { api } from '../client.ts';
import { useAction, useGet } from '../load.ts';
import { Badge } from '../parts/badge.tsx';
import { Alert, Empty, Loaded } from '../parts/states.tsx';
import { href, readRoute, useTitle } from '../route.ts';
import type { Query } from '../route.ts';
import { ConflictNotice, Differences, Earlier, skillPath, TextOnDisk } from './conflict.tsx';
import { Deletion } from './deletion.tsx';
import { Editor } from './editor.tsx';
import { FileList } from './file-list.tsx';
import { Traits } from './traits.tsx';
import { useUnsaved } from './unsaved.ts';
import { useDraft } from './use-draft.ts';
import type { Draft } from './use-draft.ts';

export function SkillPage({ id, query }: { id: string; query: Query }): VNode {
  const loading = useGet<OpenedSkill>(skillPath(id, query.file));
  useTitle(id);
  return <Loaded from={loading}>{(skill) => <Skill key={skill.path} first={skill} />}</Loaded>;
}

function describeState({ isChanged, last, skill, earlier }: Draft): string | undefined {
  if (isChanged) return 'Not saved';
  if (last === 'loaded' && earlier.length > 0) return 'This is the text on disk. Yours is kept below.';
  if (last === 'saved') return skill.loads ? 'Saved. The next run uses it.' : 'Saved, but the skill does not load.';
  return undefined;
}

function Skill({ first }: { first: OpenedSkill }): VNode {
  const draft = useDraft(first);
  const { skill, content, isChanged, conflict, earlier } = draft;
  const { id, path, editable, loads, files, sharedFiles } = skill;
  const [deleting, setDeleting] = useState(false);
  const { busy, fault, act } = useAction();
  const leave = useUnsaved(isChanged || earlier.some(({ isDraft }) => isDraft));
  // A file that does not load may need only to be written again, as UTF-8.
  const maySave = content !== null && (isChanged || !loads);
  const save = (): void => (maySave ? act(() => draft.write(skill)) : undefined);
  useEffect(() => {
    // A save can change the id or the path. The address follows without a new view, which would drop the kept texts.
    if (id !== first.id || path !== first.path)
      history.replaceState(history.state, '', href(['skills', id], { file: readRoute().query.file && path }));
  }, [id, path]);
  return (
    <>
      <div class="heading">
        <h1>{id}</h1>
        {!loads && <Badge health="Failed" label="Does not load" />}
        <span class="aside" role="status">
          {describeState(draft)}
        </span>
        <div class="buttons">
          {editable && loads && (
            <button class="danger" onClick={() => setDeleting(true)}>
              Delete
            </button>
          )}
          {editable ? (
            <button class="solid" disabled={!maySave} aria-busy={busy} onClick={save} title="Ctrl+S">
              Save
            </button>
          ) : (
            <ReadOnly id={id} />
          )}
        </div>
      </div>
      <p class="lead">{skill.description}</p>
      <Traits skill={skill} />
      {deleting && (
        <Deletion skill={skill} onDeleted={() => leave(href(['skills']))} onClose={() => setDeleting(false)} />
      )}
      <Alert fault={fault} />
      {conflict && (
        <ConflictNotice
          path={path}
          conflict={conflict}
          onReplace={(onDisk) => act(() => draft.write(onDisk))}
          onLoad={(onDisk) => act(async () => draft.load(onDisk))}
          onRestore={() => act(() => draft.write(undefined))}
        />
      )}
      {earlier.map((one) => (
        <Earlier earlier={one} onEdit={() => draft.takeBack(one)} onDiscard={() => draft.discard(one)} />
      ))}
      {conflict?.onDisk && <Differences mine={content ?? ''} onDisk={conflict.onDisk} />}
      {!conflict && files.length + sharedFiles.length > 1 && <FileList skill={skill} />}
      {content === null ? (
        <Empty title="This file is no text">No model is given it.</Empty>
      ) : (
        <Editor
          id={id}
          label={sharedFiles.includes(path) ? `${path} (other skills may read it too)` : path}
          content={content}
          draft={editable ? { path } : undefined}
          onInput={draft.edit}
          onSave={save}
          beside={conflict?.onDisk && <TextOnDisk onDisk={conflict.onDisk} />}
        />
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
