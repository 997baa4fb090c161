import { constants, existsSync } from 'node:fs';
import { copyFile, cp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { noteRules } from '../../core/workspace/notes.ts';
import { rawPath, type RawPath } from '../../core/workspace/paths.ts';
import { AUTHOR, layOutGitDirectory } from '../../core/workspace/repository.ts';
import type { Base } from './base.ts';

const quoted = (value: string): string => `"${value.replaceAll(/["\\]/g, '\\$&')}"`;

/**
 * Gives the work tree a `.git` for the step's own use, with HEAD and the index at the pinned commit.
 * It is a copy, with no link back and no credential, and nothing in it changes what the worker records.
 * The worker's index must be at the pinned commit.
 */
export async function giveOwnGit(
  { repository, commit, url }: Base,
  root: string,
  ignored: readonly string[],
  project: readonly RawPath[],
): Promise<void> {
  const dir = join(root, '.git');
  const user = `[user]\n\tname = ${AUTHOR.name}\n\temail = ${AUTHOR.email}\n`;
  const origin = url && `[remote "origin"]\n\turl = ${quoted(url)}\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n`;
  layOutGitDirectory(dir, `\tbare = false\n${user}${origin ?? ''}`, commit);
  const files = ['index', 'shallow'].filter((name) => existsSync(join(repository.dir, name)));
  await Promise.all([
    cp(join(repository.dir, 'objects'), join(dir, 'objects'), { recursive: true, mode: constants.COPYFILE_FICLONE }),
    ...files.map((name) => copyFile(join(repository.dir, name), join(dir, name))),
    writeFile(join(dir, 'refs/heads/skillwave'), `${commit}\n`),
    // So that a step's `git add` leaves out what the run's patch does.
    writeFile(join(dir, 'info/exclude'), [...noteRules(project), ...ignored.map(rawPath), ''].join('\n'), 'latin1'),
  ]);
}
