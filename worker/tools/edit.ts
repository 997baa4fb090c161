import { z } from 'zod';
import type { Attempt } from '../attempt.ts';
import type { Change, Channel } from '../runner/protocol.ts';
import { defineTool } from './define.ts';
import { Ends } from './page.ts';
import { FILE_OPERATION_MS } from './read.ts';
import type { Tool } from './tool.ts';
import type { Workplace } from './workplace.ts';

const input = {
  action: z.enum(['create', 'replace', 'delete']),
  path: z.string().min(1).describe('Relative to the workspace'),
  content: z.string().optional().describe('For create: the whole file'),
  old: z.string().optional().describe('For replace: the exact text, which must occur once'),
  new: z.string().optional().describe('For replace: what takes its place'),
  all: z.boolean().optional().describe('For replace: every occurrence'),
};

const PATH_CHARS = 4096;

export function editTool({ runner, roots, mask, workspace }: Omit<Workplace, 'skills'>, attempt?: Attempt): Tool {
  /** What the agent must know of a file that will not be kept. */
  async function noticesFor(path: string): Promise<string[]> {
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
    input,
    async call(request, signal) {
      const change = changeOf(request);
      if (typeof change === 'string') return { text: change, isError: true };
      const said = new Ends(2000, 2000);
      const operation = { kind: 'edit', roots, path: request.path, change } as const;
      let written = '';
      const take = (data: Buffer, channel: Channel): void => {
        if (channel === 'stderr') written = data.toString().slice(0, PATH_CHARS);
        else said.add(mask.text(data.toString()));
      };
      const { error } = await runner.run(operation, take, signal, FILE_OPERATION_MS);
      const notices = written === '' ? [] : await noticesFor(written);
      return {
        text: mask.text([error ?? said.text(), ...notices].join('\n')),
        isError: error !== undefined,
      };
    },
  });
}

/** The change, or what the request lacks. */
function changeOf(request: z.infer<z.ZodObject<typeof input>>): Change | string {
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
