import type { Both } from './comparison.ts';

/** Lines that both texts have, or lines of the first and those that took their place. None has its sign. */
export interface Block extends Both<string[]> {
  same: boolean;
}

export function blocksOf(lines: readonly string[]): Block[] {
  const blocks: Block[] = [];
  for (const line of lines) {
    const same = line.startsWith(' ');
    let block = blocks.at(-1);
    if (block?.same !== same) blocks.push((block = { same, before: [], after: [] }));
    if (!line.startsWith('+')) block.before.push(line.slice(1));
    if (!line.startsWith('-')) block.after.push(line.slice(1));
  }
  return blocks;
}
