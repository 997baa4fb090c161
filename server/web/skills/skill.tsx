import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { groupBy } from '../../../core/collections.ts';
import { baseName, parentFolder } from '../../../core/catalog/file-tree.ts';
import type { DeletionPlan, SkillDetail, SkillList } from '../../api/responses.ts';
import { ConfirmDialog } from '../components/controls.tsx';
import { Badge, EmptyState, ErrorAlert, LoadBoundary } from '../components/status.tsx';
import { apiPath, callApi, getSkillApiPath, useAction, useGet } from '../state/api.ts';
import { buildHref, hrefWithQuery, readHashRoute, useTitle, type RouteQuery } from '../state/route.ts';
import { ConflictDiff, ConflictNotice, ReplacedTexts, TextOnDisk, useSkillDraft, type SkillDraft } from './draft.tsx';
import { SkillEditor, useUnsavedWarning } from './editor.tsx';
import { SkillChips } from './list.tsx';

export function SkillPage({ id, query }: { id: string; query: RouteQuery }): VNode {
  const loading = useGet<SkillDetail>(getSkillApiPath(id, query.file));
  useTitle(id);
  return <LoadBoundary from={loading}>{(skill) => <Skill key={skill.path} first={skill} />}</LoadBoundary>;
}

function describeState({ isChanged, last, skill, earlier }: SkillDraft): string | undefined {
  if (isChanged) return 'Not saved';
  if (last === 'loaded' && earlier.length > 0) return 'This is the text on disk. Yours is kept below.';
  if (last === 'saved') return skill.loads ? 'Saved. The next run uses it.' : 'Saved, but the skill does not load.';
  return undefined;
}

function Skill({ first }: { first: SkillDetail }): VNode {
  const draft = useSkillDraft(first);
  const { skill, content, isChanged, conflict, earlier } = draft;
  const { id, path, editable, loads, files, sharedFiles } = skill;
  const [deleting, setDeleting] = useState(false);
  const { busy, error, act } = useAction();
  const navigate = useUnsavedWarning(isChanged || earlier.some(({ isDraft }) => isDraft));
  // A file that fails to load may only need to be saved again as UTF-8.
  const maySave = content !== null && (isChanged || !loads);
  const save = (): void => (maySave ? act(() => draft.write(skill)) : undefined);
  useEffect(() => {
    // A save can change the id or the path. Update the URL without navigating, which would drop the replaced texts.
    if (id !== first.id || path !== first.path)
      history.replaceState(history.state, '', buildHref(['skills', id], { file: readHashRoute().query.file && path }));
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
      <SkillChips skill={skill} />
      {deleting && (
        <DeleteDialog
          skill={skill}
          onDeleted={() => navigate(buildHref(['skills']))}
          onClose={() => setDeleting(false)}
        />
      )}
      <ErrorAlert error={error} />
      <ConflictNotice draft={draft} act={act} />
      <ReplacedTexts draft={draft} />
      {conflict?.onDisk && <ConflictDiff mine={content ?? ''} onDisk={conflict.onDisk} />}
      {!conflict && files.length + sharedFiles.length > 1 && <FileList skill={skill} />}
      {content === null ? (
        <EmptyState title="This is a binary file">It is never sent to a model.</EmptyState>
      ) : (
        <SkillEditor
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
  const folder = useGet<SkillList>(apiPath`/skills`).value?.folder;
  return (
    <>
      <span class="aside">Read-only</span>
      {folder !== undefined && (
        <a class="button" href={buildHref(['new-skill'], { overrides: id })}>
          Override in {folder}
        </a>
      )}
    </>
  );
}

/** Every file that a skill can read, by folder. */
function FileList({ skill: { files, sharedFiles, path, source } }: { skill: SkillDetail }): VNode {
  const list = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const current = list.current?.querySelector<HTMLElement>('[aria-current=true]');
    if (current) list.current?.scrollTo(0, current.offsetTop - list.current.clientHeight / 2);
  }, [path]);
  return (
    <nav ref={list} class="card file-list" aria-label="Files">
      <FileGroup title="Its files" files={files} base={parentFolder(source)} current={path} />
      {sharedFiles.length > 0 && (
        <FileGroup title="Shared files" files={sharedFiles} base={parentFolder(parentFolder(source))} current={path} />
      )}
    </nav>
  );
}

/** Folders under `base` are shown relative to it. */
function FileGroup(props: { title: string; files: string[]; base: string; current: string }): VNode {
  const { title, files, base, current } = props;

  const shortened = (folder: string): string =>
    `${folder}/`.startsWith(`${base}/`) ? folder.slice(base.length + 1) : folder;
  return (
    <section aria-label={title}>
      <h2>
        {title} ({files.length})
      </h2>
      {[...groupBy(files, parentFolder)].map(([folder, inFolder]) => (
        <div class="folder">
          {shortened(folder) !== '' && <h3>{shortened(folder)}/</h3>}
          {inFolder.map((file) => (
            <a href={hrefWithQuery({ file })} aria-label={file} title={file} aria-current={file === current && 'true'}>
              {baseName(file)}
            </a>
          ))}
        </div>
      ))}
    </section>
  );
}

type DeleteDialogProps = { skill: SkillDetail; onDeleted: () => void; onClose: () => void };

/** Lists the files to delete and sends that list, so that no other file is deleted. */
function DeleteDialog({ skill: { id, layer, overrides }, onDeleted, onClose }: DeleteDialogProps): VNode | null {
  const { value: plan, error } = useGet<DeletionPlan>(apiPath`/skills/${id}/deletion`);
  const closeButton = <button onClick={onClose}>Close</button>;
  if (!plan) return <ErrorAlert error={error}>{closeButton}</ErrorAlert>;
  const { files, kept, replacedBy } = plan;
  const remove = async (): Promise<void> => {
    await callApi('DELETE', apiPath`/skills/${id}`, { files });
    onDeleted();
  };
  const next = replacedBy ?? (overrides.length > 0 && `the layer ${overrides.at(-1)}`);
  return (
    <ConfirmDialog title={`Delete ${id}?`} verb="Delete" danger onConfirm={remove} onClose={onClose}>
      <p>These files are removed from {layer}. That can't be undone.</p>
      <pre class="text prose deleted-files">{files.map(({ path }) => path).join('\n')}</pre>
      {kept.length > 0 && (
        <>
          <p>These stay, because they are in use:</p>
          <pre class="text prose">{kept.map(({ path, usedBy }) => `${path} (${usedBy.join(', ')})`).join('\n')}</pre>
        </>
      )}
      {next && <p>Runs will then get this skill from {next}.</p>}
    </ConfirmDialog>
  );
}
