import { SKILL_CHARS } from './settings.ts';
import { pointsWithin } from './tokens.ts';

const PAGE_CHARS = SKILL_CHARS.usual;

/**
 * The text in pages that join to it again. A page takes at most a quarter of the context window,
 * and ends at the end of a line where one is near.
 */
export function paginate(text: string, contextWindow = Infinity): string[] {
  const pages: string[] = [];
  for (let start = 0; start < text.length;) {
    const ahead = text.slice(start, start + 2 * PAGE_CHARS);
    const points = Math.max(1, Math.min(PAGE_CHARS, pointsWithin(ahead, contextWindow / 4)));
    const full = Array.from(ahead.slice(0, 2 * points))
      .slice(0, points)
      .join('');
    const lineEnd = full.lastIndexOf('\n') + 1;
    const isLast = start + full.length === text.length;
    const page = !isLast && lineEnd > full.length / 2 ? full.slice(0, lineEnd) : full;
    pages.push(page);
    start += page.length;
  }
  return pages;
}
