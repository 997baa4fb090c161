import { z } from 'zod';
import { didYouMean, formatCount, truncate } from '../../core/text.ts';
import { pageChars, safeCutPoint } from './page.ts';
import { defineTool, positiveIntegerInput, type Tool } from './tool.ts';

const MATCH_CHARS = 200;

/** Creates the tool that pages through outputs which did not fit in the prompt. */
export function createReadOutputTool(outputs: readonly { id: string; output: string }[], contextWindow?: number): Tool {
  const chars = pageChars(contextWindow);
  return defineTool({
    name: 'read_output',
    description: "Reads a page of a step's whole output. With search, it lists the places where a text occurs.",
    input: {
      step: z.string().describe("The step's id"),
      from: positiveIntegerInput.optional().describe('The first character, from 1'),
      search: z.string().optional().describe('Plain text, in any letter case'),
    },
    async call({ step, from = 1, search }) {
      const text = outputs.find(({ id }) => id === step)?.output;
      if (text === undefined) {
        const [ids, asked] = [outputs.map(({ id }) => id), truncate(step, 100)];
        const known = truncate(ids.join(', '), 1000);
        const message = `There is no output of "${asked}".${didYouMean(asked, ids)} The steps are: ${known}.`;
        return { text: message, isError: true };
      }
      if (from > text.length) return { text: `It has only ${formatCount(text.length, 'character')}.`, isError: true };
      const { page, end } = search ? findMatches(search, text, from - 1, chars) : slicePage(text, from - 1, chars);
      const next = JSON.stringify({ step, from: end + 1, search: search || undefined });
      return { text: page + (end < text.length ? `\n[To read on, call read_output with ${next}.]` : '') };
    },
  });
}

/** Ends the page at a line end if possible, so that no word or number is split. */
function slicePage(text: string, start: number, chars: number): { page: string; end: number } {
  const most = safeCutPoint(text, start + chars);
  const lineEnd = text.lastIndexOf('\n', most - 1) + 1;
  const end = most < text.length && lineEnd > start + chars / 2 ? lineEnd : most;
  return { page: text.slice(safeCutPoint(text, start), end), end };
}

function findMatches(search: string, text: string, start: number, chars: number): { page: string; end: number } {
  const pattern = new RegExp(search.replaceAll(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'gi');
  pattern.lastIndex = start;
  let page = '';
  for (const { index } of text.matchAll(pattern)) {
    const from = Math.max(0, index - MATCH_CHARS / 2);
    const line = `From character ${from + 1}: ${JSON.stringify(text.slice(from, from + MATCH_CHARS))}\n`;
    if (page !== '' && page.length + line.length > chars) return { page, end: index };
    page += line;
  }
  return { page: page || 'Nothing matches.', end: text.length };
}
