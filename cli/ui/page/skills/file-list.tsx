import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { folderOf, nameOf } from '../../../../core/catalog/load/file-tree.ts';
import type { OpenedSkill } from '../../skills/types.ts';
import { here } from '../route.ts';

/** Every file that a skill can read, by folder. */
export function FileList({ skill: { files, sharedFiles, path, source } }: { skill: OpenedSkill }): VNode {
  const list = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const current = list.current?.querySelector<HTMLElement>('[aria-current=true]');
    if (current) list.current?.scrollTo(0, current.offsetTop - list.current.clientHeight / 2);
  }, [path]);
  return (
    <nav ref={list} class="card file-list" aria-label="Files">
      <Group title="Its files" files={files} base={folderOf(source)} current={path} />
      {sharedFiles.length > 0 && (
        <Group title="Shared files" files={sharedFiles} base={folderOf(folderOf(source))} current={path} />
      )}
    </nav>
  );
}

/** Folders are named from `base`, where they lie below it. */
function Group({
  title,
  files,
  base,
  current,
}: {
  title: string;
  files: string[];
  base: string;
  current: string;
}): VNode {
  const folders = new Map<string, string[]>();
  for (const file of files) {
    const folder = folders.get(folderOf(file)) ?? [];
    folders.set(folderOf(file), folder);
    folder.push(file);
  }
  const shortened = (folder: string): string =>
    `${folder}/`.startsWith(`${base}/`) ? folder.slice(base.length + 1) : folder;
  return (
    <section aria-label={title}>
      <h2>
        {title} ({files.length})
      </h2>
      {[...folders].map(([folder, inFolder]) => (
        <div class="folder">
          {shortened(folder) !== '' && <h3>{shortened(folder)}/</h3>}
          {inFolder.map((file) => (
            <a href={here({ file })} aria-label={file} title={file} aria-current={file === current && 'true'}>
              {nameOf(file)}
            </a>
          ))}
        </div>
      ))}
    </section>
  );
}
