import { lstat, mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { codeOf, InputError, messageOf } from '../../core/input/problem.ts';
import { decodeText } from '../../core/input/text.ts';
import { CATALOG, SCHEMA, starterFiles, WORKFLOW } from '../init/starter.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { commandLine, plain, quoted } from '../text.ts';

interface Placed {
  path: string;
  /** `kept` is a file of the user's, which differs from what would have been written. */
  action: 'created' | 'unchanged' | 'kept';
}

/** Adds the files of a small project that the folder lacks, and changes none that it has. */
export async function init(dir: string | undefined, options: OutputOptions, terminal: Terminal): Promise<ExitStatus> {
  const root = dir ?? '.';
  const wanted = Object.entries(starterFiles()).map(([name, text]) => [join(root, name), text] as const);
  const files: Placed[] = [];
  try {
    for (const [path] of wanted) await mkdir(dirname(path), { recursive: true });
    for (const [path, text] of wanted) files.push({ path, action: await place(path, text) });
  } catch (error) {
    const blocked = codeOf(error) === 'ENOTDIR' || codeOf(error) === 'EEXIST';
    const why = blocked ? `a file stands where the project needs a folder (${messageOf(error)})` : messageOf(error);
    throw InputError.at(root, `can't hold the project: ${why}. Name another folder.`);
  }
  if (options.output === 'json') {
    printJson(terminal, { files });
    return exit.success;
  }
  terminal.stdout.write(plain(files.map((file) => `${describe(file, root)}\n`).join('')));
  terminal.stderr.write(plain(nextSteps(root)));
  return exit.success;
}

async function place(path: string, text: string): Promise<Placed['action']> {
  try {
    await writeFile(path, text, { flag: 'wx' });
    return 'created';
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
    return (await holds(path, text).catch(() => false)) ? 'unchanged' : 'kept';
  }
}

async function holds(path: string, text: string): Promise<boolean> {
  return (await lstat(path)).isFile() && decodeText(await readFile(path), path) === text;
}

function describe({ path, action }: Placed, root: string): string {
  const line = `${action.padEnd(9)}  ${path}`;
  if (action !== 'kept') return line;
  const theirs = path === join(root, SCHEMA) ? "this version's schema" : 'the example';
  return `${line}, which was there. For ${theirs}, move it away and run init again.`;
}

function nextSteps(root: string): string {
  const flags = ['--catalog', CATALOG];
  const model = [...flags, '--model', 'openai/gpt-4o-mini'];
  const enter = `cd ${quoted(root.startsWith('-') ? `./${root}` : root)}`;
  const steps = {
    'Run it. That needs no key, as each step answers with its own prompt:': [
      ...(resolve(root) === resolve() ? [] : [enter]),
      commandLine('run', [WORKFLOW], flags),
    ],
    "Check a real model's settings, and then use it:": [
      commandLine('doctor', [WORKFLOW], [...model, '--local']),
      commandLine('run', [WORKFLOW], model),
    ],
    'Look at your runs in a browser:': [commandLine('ui', [], [...flags, '--local'])],
  };
  return Object.entries(steps)
    .map(([what, lines]) => `\n${what}\n${lines.map((line) => `  ${line}\n`).join('')}`)
    .join('');
}
