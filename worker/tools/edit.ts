import { z } from 'zod';
import { MASKED } from '../mask/mask.ts';
import type { Change } from '../runner/protocol.ts';
import { defineTool } from './define.ts';
import { Ends } from './page.ts';
import { FILE_OPERATION_MS } from './read.ts';
import type { Sandbox } from './sandbox.ts';
import type { Tool } from './tool.ts';

const input = {
  action: z.enum(['create', 'replace', 'delete']),
  path: z.string().min(1).describe('Relative to the workspace'),
  content: z.string().optional().describe('For create: the whole file'),
  old: z.string().optional().describe('For replace: the exact text, which must occur once'),
  new: z.string().optional().describe('For replace: what takes its place'),
  all: z.boolean().optional().describe('For replace: every occurrence'),
};

export function editTool({ runner, roots, mask }: Sandbox): Tool {
  return defineTool({
    name: 'edit',
    description:
      'Changes a file of the workspace. create writes a whole file, new or not, with its folders; ' +
      'replace swaps one piece of text for another; delete removes a file or an empty folder.',
    effects: 'workspace',
    input,
    async call(request, signal) {
      const change = changeOf(request);
      if (typeof change === 'string') return { text: change, isError: true };
      const said = new Ends(2000, 2000);
      const operation = { kind: 'edit', roots, path: request.path, change } as const;
      const take = (data: Buffer): void => said.add(mask.text(data.toString()));
      const { error } = await runner.run(operation, take, signal, FILE_OPERATION_MS);
      const note = JSON.stringify(change).includes(MASKED)
        ? ` Mind that ${MASKED} in what you read stands for a secret, and in an edit is only those letters.`
        : '';
      return { text: (error ?? said.text()) + note, isError: error !== undefined };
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
