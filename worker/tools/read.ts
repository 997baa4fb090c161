import { z } from 'zod';
import { formatDuration } from '../../core/clock.ts';
import { count } from '../../core/input/text.ts';
import type { Channel } from '../runner/protocol.ts';
import { defineTool, wholeNumber } from './define.ts';
import { Page, type Position } from './page.ts';
import type { Sandbox } from './sandbox.ts';
import type { Tool } from './tool.ts';

export const FILE_OPERATION_MS = 60_000;
const MATCH_CHARS = 500;

export function readTool({ runner, roots, mask }: Sandbox, pageChars: number): Tool {
  return defineTool({
    name: 'read',
    description:
      'Reads a file or lists a folder of the workspace. With glob it finds files below the folder, and with search it ' +
      'finds lines, as path:line: text. Both skip .git and node_modules, unless path is inside one.',
    input: {
      path: z.string().optional().describe('Relative to the workspace, which is the default'),
      glob: z.string().optional().describe('Such as *.ts or src/**/index.*'),
      search: z.string().optional().describe('A JavaScript regular expression. Start it with (?i) to ignore case'),
      line: wholeNumber.optional().describe('The first line of the result to show, from 1'),
      lines: wholeNumber.optional().describe('The most lines to show'),
      column: wholeNumber.optional().describe('Where to start in a very long line'),
    },
    async call(input, signal) {
      const { line = 1, column = 1, lines } = input;
      const query = { path: input.path || '.', glob: input.glob || undefined, search: input.search || undefined };
      const lineChars = query.search ? Math.min(MATCH_CHARS, pageChars / 2) : undefined;
      const page = new Page({ line, column }, { chars: pageChars, lines, lineChars });
      const stream = mask.stream();
      let remark = '';
      const take = (data: Buffer, channel: Channel): 'enough' | void => {
        if (channel === 'stderr') {
          remark = `[About this file, and no part of it: ${mask.text(data.toString()).slice(0, MATCH_CHARS)}]\n`;
          return undefined;
        }
        page.add(stream.write(data));
        return page.next && 'enough';
      };
      const { error, timedOut } = await runner.run({ kind: 'read', roots, ...query }, take, signal, FILE_OPERATION_MS);
      if (error === undefined && !timedOut) page.add(stream.end());
      if (page.next)
        return { text: `${remark}${page.text.replace(/\n$/, '')}\n${onward({ ...query, lines }, page.next)}` };
      if (error !== undefined) return { text: mask.text(error), isError: true };
      if (timedOut) {
        const text = `${page.text}\n[Stopped after ${formatDuration(FILE_OPERATION_MS)}. Give a narrower path or glob.]`;
        return { text, isError: true };
      }
      if (page.text !== '') return { text: remark + page.text };
      if (page.lines > 0) return { text: `Nothing is there: it has ${count(page.lines, 'line')}.`, isError: true };
      return { text: query.search || query.glob ? 'Nothing matches.' : `${query.path} is empty.` };
    },
  });
}

function onward(query: object, { line, column }: Position): string {
  const next = JSON.stringify({ ...query, line, column: column > 1 ? column : undefined });
  return `[Cut ${column > 1 ? 'in' : 'before'} line ${line}. To read on, call read with ${next}.]`;
}
