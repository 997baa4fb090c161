import { z } from 'zod';
import { formatDuration } from '../../core/clock.ts';
import { formatCount } from '../../core/text.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { FileEdit, OutputChannel } from '../runner/protocol.ts';
import { HeadAndTail, PageReader, type TextPosition } from './page.ts';
import type { Sandbox } from './shell.ts';
import type { StepEnvironment } from './step-environment.ts';
import { defineTool, positiveIntegerInput, type Tool } from './tool.ts';

const TIMEOUT_MS = 60_000;
const MATCH_CHARS = 500;

export function createReadTool({ runner, roots, mask }: Sandbox, pageChars: number): Tool {
  return defineTool({
    name: 'read',
    description:
      'Reads a file or lists a folder of the workspace. With glob it finds files below the folder, and with search it ' +
      'finds lines, as path:line: text. Both skip .git and node_modules, unless path is inside one.',
    input: {
      path: z.string().optional().describe('Relative to the workspace, which is the default'),
      glob: z.string().optional().describe('Such as *.ts or src/**/index.*'),
      search: z.string().optional().describe('A JavaScript regular expression. Start it with (?i) to ignore case'),
      line: positiveIntegerInput.optional().describe('The first line of the result to show, from 1'),
      lines: positiveIntegerInput.optional().describe('The most lines to show'),
      column: positiveIntegerInput.optional().describe('Where to start in a very long line'),
    },
    async call(input, signal) {
      const { line = 1, column = 1, lines } = input;
      const query = { path: input.path || '.', glob: input.glob || undefined, search: input.search || undefined };
      const lineChars = query.search ? Math.min(MATCH_CHARS, pageChars / 2) : undefined;
      const page = new PageReader({ line, column }, { chars: pageChars, lines, lineChars });
      const stream = mask.stream();
      let note = '';
      const take = (data: Buffer, channel: OutputChannel): 'enough' | void => {
        if (channel === 'stderr') {
          note = `[About this file, and no part of it: ${mask.text(data.toString()).slice(0, MATCH_CHARS)}]\n`;
          return undefined;
        }
        page.add(stream.write(data));
        return page.next && 'enough';
      };
      const { error, timedOut } = await runner.run({ kind: 'read', roots, ...query }, take, signal, TIMEOUT_MS);
      if (error === undefined && !timedOut) page.add(stream.end());
      const continuation = page.next && formatContinuation({ ...query, lines }, page.next);
      if (continuation) return { text: `${note}${page.text.replace(/\n$/, '')}\n${continuation}` };
      if (error !== undefined) return { text: mask.text(error), isError: true };
      if (timedOut) {
        const text = `${page.text}\n[Stopped after ${formatDuration(TIMEOUT_MS)}. Give a narrower path or glob.]`;
        return { text, isError: true };
      }
      if (page.text !== '') return { text: note + page.text };
      if (page.lines > 0)
        return { text: `Nothing is there: it has ${formatCount(page.lines, 'line')}.`, isError: true };
      return { text: query.search || query.glob ? 'Nothing matches.' : `${query.path} is empty.` };
    },
  });
}

function formatContinuation(query: object, { line, column }: TextPosition): string {
  const next = JSON.stringify({ ...query, line, column: column > 1 ? column : undefined });
  return `[Cut ${column > 1 ? 'in' : 'before'} line ${line}. To read on, call read with ${next}.]`;
}

const editInput = {
  action: z.enum(['create', 'replace', 'delete']),
  path: z.string().min(1).describe('Relative to the workspace'),
  content: z.string().optional().describe('For create: the whole file'),
  old: z.string().optional().describe('For replace: the exact text, which must occur once'),
  new: z.string().optional().describe('For replace: what takes its place'),
  all: z.boolean().optional().describe('For replace: every occurrence'),
};

const PATH_CHARS = 4096;

export function createEditTool(environment: Omit<StepEnvironment, 'skills'>, attempt?: Attempt): Tool {
  const { runner, roots, mask, workspace } = environment;
  /** Returns notices for the agent about a written file that will not be kept. */
  async function listNotices(path: string): Promise<string[]> {
    if (workspace) return workspace.afterWrite(path);
    if (!attempt) return [];
    attempt.warn(
      'It wrote files with edit, and they are not kept, as the run has no workspace. To keep them, add "workspace: {}" to the spec.',
    );
    return ['This run has no workspace, so the file is gone when this step ends. Put what others need in your answer.'];
  }

  return defineTool({
    name: 'edit',
    description:
      'Changes a file of the workspace. create writes a whole file, new or not, with its folders; ' +
      'replace swaps one piece of text for another; delete removes a file or an empty folder. A file keeps its encoding and line ends.',
    effects: 'workspace',
    input: editInput,
    async call(request, signal) {
      const change = toFileEdit(request);
      if (typeof change === 'string') return { text: change, isError: true };
      const summary = new HeadAndTail(2000, 2000);
      const operation = { kind: 'edit', roots, path: request.path, change } as const;
      let written = '';
      const take = (data: Buffer, channel: OutputChannel): void => {
        if (channel === 'stderr') written = data.toString().slice(0, PATH_CHARS);
        else summary.add(mask.text(data.toString()));
      };
      const { error } = await runner.run(operation, take, signal, TIMEOUT_MS);
      const notices = written === '' ? [] : await listNotices(written);
      return { text: mask.text([error ?? summary.text(), ...notices].join('\n')), isError: error !== undefined };
    },
  });
}

/** Returns the edit, or an error message if the request is incomplete. */
function toFileEdit(request: z.infer<z.ZodObject<typeof editInput>>): FileEdit | string {
  const { action, content, old, all = false } = request;
  switch (action) {
    case 'create':
      if (old) return 'create takes no "old". To change a part of the file, use replace.';
      return content === undefined ? 'create needs "content": the whole text of the file.' : { action, content };
    case 'replace':
      if (!old || request.new === undefined) return 'replace needs "old", which is not empty, and "new".';
      return { action, old, new: request.new, all };
    case 'delete':
      return old ? 'delete removes the whole file, and takes no "old". To remove a part, use replace.' : { action };
  }
}
