import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import { folderOf } from './file-tree.ts';

/** A path that climbs, wherever it stands: in a link, in backticks, in a script. Brackets allow it spaces. */
const CLIMBING = /(?<=<)\.\.\/[^>\n#]+|(?:\.\.\/)+[^\s`'"()<>[\]{}|,;:*#?\\]+/g;

/** The paths in a file that may leave its folder. */
export function climbingPaths(content: Uint8Array): string[] {
  const bytes = Buffer.from(content.buffer, content.byteOffset, content.length);
  if (!bytes.includes('../') || bytes.includes(0)) return [];
  const paths = bytes.toString().match(CLIMBING) ?? [];
  return [...new Set(paths.map((path) => path.replace(/(?<![.!])[.!]+$/, '')))];
}

/** What a link may mean, in the order to try: from the file that holds it, then from the skill's folder. */
export function linkTargets(link: string, from: string, skillFolder: string): string[] {
  const spellings = new Set([link, unescape(link)]);
  return [folderOf(from), skillFolder].flatMap((base) => [...spellings].map((path) => posix.join(base, path)));
}
