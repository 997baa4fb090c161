import MarkdownIt from 'markdown-it';
import type { Proposal } from '../proposals.ts';

const TAG = /\(retro ([0-9a-f]{8})\)/g;

/** What would make a link, code or HTML; a path that draws in a file; a `{name}` or `${NAME}` that would be filled. */
const ACTIVE = /[\\`<[\]]|&(?=#?\w+;)|(?<=\.\.)\/|\{(?=[\p{L}\p{N}_.-]+\})|(?<=\{[\p{L}\p{N}_.-]+)\}/gu;

export function asMarkdown(text: string): string {
  return text.replaceAll(ACTIVE, String.raw`\$&`);
}

/** The ids of the proposals whose lines a text holds, however they have been reworded. */
export function tagsIn(text: string): string[] {
  return Array.from(text.matchAll(TAG), ([, id = '']) => id);
}

/**
 * The text with the proposal as the last item under its heading. A heading that is absent is added at the `end`, and
 * for the `start` only a heading that opens the text will do.
 */
export function withProposal(text: string, { id, kind, text: words }: Proposal, at: 'start' | 'end'): string {
  const [heading, bullet] =
    kind === 'lesson' ? ['## Lessons from past runs', '-'] : ['## Checks from past reviews', '- [ ]'];
  const item = `${bullet} ${asMarkdown(words)} (retro ${id})`;
  const lines = text.split('\n');
  const list = listUnder(heading, text);
  if (list && (at === 'end' || list.heading === 0)) {
    const last = lines.slice(0, list.end).findLastIndex((line) => line.trim() !== '');
    return lines.toSpliced(last + 1, 0, item, ...(last === lines.length - 1 ? [''] : [])).join('\n');
  }
  const section = `${heading}\n\n${item}\n`;
  if (text.trim() === '') return section;
  if (at === 'start') return `${section}\n${/^#{1,2} /.test(text) ? '' : '## Instructions\n\n'}${text}`;
  return `${text}${text.endsWith('\n\n') ? '' : text.endsWith('\n') ? '\n' : '\n\n'}${section}`;
}

/** The lines, from 0, of the first such heading that a list follows, and of that list's end. */
function listUnder(heading: string, text: string): { heading: number; end: number } | undefined {
  const lines = text.split('\n');
  const blocks = new MarkdownIt()
    .parse(text, {})
    .flatMap(({ type, level, map }) => (level === 0 && map ? { type, start: map[0], end: map[1] } : []));
  for (const [index, { type, start }] of blocks.entries()) {
    const next = blocks[index + 1];
    const isIt = type === 'heading_open' && lines[start]?.trim() === heading && next?.type === 'bullet_list_open';
    if (isIt) return { heading: start, end: next.end };
  }
  return undefined;
}
