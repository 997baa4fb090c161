import { lstat, mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { formatCommandLine, sanitizeText, shellQuote } from '../../client/text.ts';
import { getErrorCode, getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import { sharedFlags } from '../input/flags.ts';
import { exitCode, printJson, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const initCommand = {
  usage: 'init [dir]',
  summary: 'create a starter project that needs no API key',
  flags: () => [sharedFlags.output()],
  action: init,
} satisfies CommandDefinition;

interface StarterFile {
  path: string;
  /** `kept` means that the file exists with different content. */
  action: 'created' | 'unchanged' | 'kept';
}

/** Creates the missing files of a starter project. It never changes an existing file. */
async function init(dir: string | undefined, options: OutputOptions, terminal: Terminal): Promise<ExitCode> {
  const root = dir ?? '.';
  const wanted = Object.entries(await buildStarterFiles()).map(([name, text]) => [join(root, name), text] as const);
  const files: StarterFile[] = [];
  try {
    for (const [path] of wanted) await mkdir(dirname(path), { recursive: true });
    for (const [path, text] of wanted) files.push({ path, action: await createIfMissing(path, text) });
  } catch (error) {
    const [code, message] = [getErrorCode(error), getErrorMessage(error)];
    const isBlocked = code === 'ENOTDIR' || code === 'EEXIST';
    const why = isBlocked ? `there is a file where the project needs a folder (${message})` : message;
    throw InputError.at(root, `can't hold the project: ${why}. Name another folder.`);
  }
  if (options.output === 'json') {
    printJson(terminal, { files });
  } else {
    terminal.stdout.write(sanitizeText(files.map((file) => `${describeFile(file, root)}\n`).join('')));
    terminal.stderr.write(sanitizeText(formatNextSteps(root)));
  }
  return exitCode.success;
}

async function createIfMissing(path: string, text: string): Promise<StarterFile['action']> {
  try {
    await writeFile(path, text, { flag: 'wx' });
    return 'created';
  } catch (error) {
    if (getErrorCode(error) !== 'EEXIST') throw error;
    return (await hasContent(path, text).catch(() => false)) ? 'unchanged' : 'kept';
  }
}

async function hasContent(path: string, text: string): Promise<boolean> {
  const { decodeText } = await import('../../core/parse/document.ts');
  return (await lstat(path)).isFile() && decodeText(await readFile(path), path) === text;
}

function describeFile({ path, action }: StarterFile, root: string): string {
  const line = `${action.padEnd(9)}  ${path}`;
  if (action !== 'kept') return line;
  const replacement = path === join(root, STARTER_SCHEMA) ? "this version's schema" : 'the example';
  return `${line}, which was there. For ${replacement}, move it away and run init again.`;
}

function formatNextSteps(root: string): string {
  const flags = ['--catalog', CATALOG];
  const model = [...flags, '--model', 'openai/gpt-4o-mini'];
  const enter = `cd ${shellQuote(root.startsWith('-') ? `./${root}` : root)}`;
  const steps = {
    'Run it. That needs no key, as each step answers with its own prompt:': [
      ...(resolve(root) === resolve() ? [] : [enter]),
      formatCommandLine('run', [STARTER_WORKFLOW], flags),
    ],
    "Check a real model's settings, and then use it:": [
      formatCommandLine('doctor', [STARTER_WORKFLOW], [...model, '--local']),
      formatCommandLine('run', [STARTER_WORKFLOW], model),
    ],
    'Look at your runs in a browser:': [formatCommandLine('ui', [], [...flags, '--local'])],
  };
  return Object.entries(steps)
    .map(([what, lines]) => `\n${what}\n${lines.map((line) => `  ${line}\n`).join('')}`)
    .join('');
}

export const STARTER_WORKFLOW = 'workflow.yaml';
const CATALOG = 'catalog';
export const STARTER_SKILL = `${CATALOG}/agent_skills/release-notes/SKILL.md`;
export const STARTER_SCHEMA = 'workflow.schema.json';

const workflowText = (apiVersion: string): string => `# yaml-language-server: $schema=./${STARTER_SCHEMA}
#
#   skillwave run ${STARTER_WORKFLOW} --catalog ${CATALOG}
#   skillwave run ${STARTER_WORKFLOW} --catalog ${CATALOG} --model openai/gpt-4o-mini --input changes="$(git log -5)"
#
# On a cluster:
#
#   skillwave catalog push ${CATALOG}
#   skillwave submit ${STARTER_WORKFLOW} --watch
apiVersion: ${apiVersion}
kind: Workflow
metadata:
  name: announce
spec:
  inputs:
    changes: |-
      Exports can be scheduled.
      The option --out is renamed --output.
      Fixed a crash on empty files.
  agents:
    - id: writer
      # This type needs no key: it answers with its prompt. For a model, use --model, or write for instance
      # "type: openai" and "model: gpt-4o-mini".
      type: echo
      role: Technical writer
  defaults:
    agent: writer
  steps:
    - id: draft
      # From ${STARTER_SKILL}, which is found only with --catalog ${CATALOG}.
      skills: [release-notes]
      description: |
        Write the release notes for these changes.

        {changes}
      expectedOutput: Release notes in Markdown.

    - id: announce
      # It starts when the draft is done, and is shown it.
      dependsOn: [draft]
      description: Announce the release to its users.
      expectedOutput: Two sentences, with what users must change first.
`;

const SKILL_TEXT = `---
name: release-notes
description: Writes release notes from a list of changes. Use it when a release is to be described to its users.
---

# Release notes

1. Sort the changes under Breaking, Added and Fixed. Leave out a heading that has none.
2. Give each change one line, which says what a user will notice.
3. For a breaking change, say what to do about it.
4. Add nothing that the list of changes does not say.
`;

/** The files of a new project, by relative path. */
export async function buildStarterFiles(): Promise<Record<string, string>> {
  const { API_VERSION } = await import('../../core/api/manifest.ts');
  const { buildEditorSchema } = await import('../../core/api/template.ts');
  return {
    [STARTER_WORKFLOW]: workflowText(API_VERSION),
    [STARTER_SKILL]: SKILL_TEXT,
    [STARTER_SCHEMA]: `${JSON.stringify(buildEditorSchema(), undefined, 2)}\n`,
  };
}
