import { lstat, mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { formatCommandLine, sanitizeText, shellQuote } from '../../client/text.ts';
import { API_VERSION } from '../../core/api/manifest.ts';
import { buildEditorSchema } from '../../core/api/template.ts';
import { getErrorCode, getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import { decodeText } from '../../core/parse/document.ts';
import { exitCode, printJson, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';

interface StarterFile {
  path: string;
  /** `kept` means that the file exists with different content. */
  action: 'created' | 'unchanged' | 'kept';
}

/** Creates the missing files of a starter project. It never changes an existing file. */
export async function init(dir: string | undefined, options: OutputOptions, terminal: Terminal): Promise<ExitCode> {
  const root = dir ?? '.';
  const wanted = Object.entries(starterFiles()).map(([name, text]) => [join(root, name), text] as const);
  const files: StarterFile[] = [];
  try {
    for (const [path] of wanted) await mkdir(dirname(path), { recursive: true });
    for (const [path, text] of wanted) files.push({ path, action: await createIfMissing(path, text) });
  } catch (error) {
    const blocked = getErrorCode(error) === 'ENOTDIR' || getErrorCode(error) === 'EEXIST';
    const why = blocked
      ? `a file stands where the project needs a folder (${getErrorMessage(error)})`
      : getErrorMessage(error);
    throw InputError.at(root, `can't hold the project: ${why}. Name another folder.`);
  }
  if (options.output === 'json') {
    printJson(terminal, { files });
    return exitCode.success;
  }
  terminal.stdout.write(sanitizeText(files.map((file) => `${describeFile(file, root)}\n`).join('')));
  terminal.stderr.write(sanitizeText(formatNextSteps(root)));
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
  return (await lstat(path)).isFile() && decodeText(await readFile(path), path) === text;
}

function describeFile({ path, action }: StarterFile, root: string): string {
  const line = `${action.padEnd(9)}  ${path}`;
  if (action !== 'kept') return line;
  const theirs = path === join(root, SCHEMA) ? "this version's schema" : 'the example';
  return `${line}, which was there. For ${theirs}, move it away and run init again.`;
}

function formatNextSteps(root: string): string {
  const flags = ['--catalog', CATALOG];
  const model = [...flags, '--model', 'openai/gpt-4o-mini'];
  const enter = `cd ${shellQuote(root.startsWith('-') ? `./${root}` : root)}`;
  const steps = {
    'Run it. That needs no key, as each step answers with its own prompt:': [
      ...(resolve(root) === resolve() ? [] : [enter]),
      formatCommandLine('run', [WORKFLOW], flags),
    ],
    "Check a real model's settings, and then use it:": [
      formatCommandLine('doctor', [WORKFLOW], [...model, '--local']),
      formatCommandLine('run', [WORKFLOW], model),
    ],
    'Look at your runs in a browser:': [formatCommandLine('ui', [], [...flags, '--local'])],
  };
  return Object.entries(steps)
    .map(([what, lines]) => `\n${what}\n${lines.map((line) => `  ${line}\n`).join('')}`)
    .join('');
}

export const WORKFLOW = 'workflow.yaml';
const CATALOG = 'catalog';
export const SKILL = `${CATALOG}/agent_skills/release-notes/SKILL.md`;
export const SCHEMA = 'workflow.schema.json';

const workflow = `# yaml-language-server: $schema=./${SCHEMA}
#
#   skillwave run ${WORKFLOW} --catalog ${CATALOG}
#   skillwave run ${WORKFLOW} --catalog ${CATALOG} --model openai/gpt-4o-mini --input changes="$(git log -5)"
#
# On a cluster:
#
#   skillwave catalog push ${CATALOG}
#   skillwave submit ${WORKFLOW} --watch
apiVersion: ${API_VERSION}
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
      # From ${SKILL}, which is found only with --catalog ${CATALOG}.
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

const skill = `---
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
export function starterFiles(): Record<string, string> {
  return { [WORKFLOW]: workflow, [SKILL]: skill, [SCHEMA]: `${JSON.stringify(buildEditorSchema(), undefined, 2)}\n` };
}
