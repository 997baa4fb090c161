import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ExpectStatic } from 'vitest';
import { shellQuote } from '../../client/text.ts';
import { repository } from '../support/paths.ts';
import { writeFiles } from '../support/scratch.ts';
import { typedIn, type Block } from './manual.ts';

export interface Reader {
  /** An empty folder, which is the shell's `HOME`. */
  folder: string;
  shell: (script: string) => Promise<{ status: number | null; stdout: string; stderr: string }>;
}

/** Removes what differs between runs: the random suffix of a run's name, and column widths. */
const normalizeOutput = (text: string) =>
  text
    .replaceAll(/-[0-9a-f]{6}\b/g, '-ENDING')
    .replaceAll(/ +/g, ' ')
    .trim();

/** Follows a page as its reader would: saves its files, and types the blocks that have this mark, in their order. */
export async function expectToWork(blocks: Block[], mark: 'run' | 'cluster', reader: Reader, expect: ExpectStatic) {
  cpSync(join(repository, 'config'), join(reader.folder, 'config'), { recursive: true });
  let current = reader.folder;
  for (const block of blocks) {
    const { place, language, text, marks } = block;
    if (marks.file) writeFiles(current, { [marks.file]: text });
    if (!(mark in marks)) continue;
    const opening = `set -e; cd ${shellQuote(current)}; trap 'pwd > "$HOME/.current"' EXIT`;
    const { status, stdout, stderr } = await reader.shell(`${opening}\n${typedIn(block)}`);
    expect(status, `${place}\n${stdout}${stderr}`).toBe(Number(marks.status ?? 0));
    if (language === 'console')
      expect(normalizeOutput(stdout), place).toBe(normalizeOutput(text.replaceAll(/^\$ .*\n/gm, '')));
    current = readFileSync(join(reader.folder, '.current'), 'utf8').trim();
  }
}
