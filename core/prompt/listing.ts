import { posix } from 'node:path';
import { count } from '../input/text.ts';

/**
 * File names a folder to a line, as in `resources/: a.md, b.md`, in at most about `max` characters.
 * The longest lines give way to a count first, and then the last lines.
 */
export function listFiles(names: readonly string[], max: number): string[] {
  const folders = new Map<string, string[]>();
  for (const name of names.toSorted()) {
    const folder = `${posix.dirname(name)}/`;
    const files = folders.get(folder) ?? [];
    files.push(posix.basename(name));
    folders.set(folder, files);
  }
  const lines = [...folders]
    .toSorted(([a], [b]) => (a < b ? -1 : 1))
    .map(([folder, files]) => ({
      text: `${folder}: ${files.join(', ')}`,
      brief: `${folder}: ${count(files.length, 'file')}`,
    }));

  let size = lines.reduce((sum, { text }) => sum + text.length, 0);
  for (const line of lines.toSorted((a, b) => b.text.length - a.text.length)) {
    if (size <= max) break;
    if (line.brief.length >= line.text.length) continue;
    size -= line.text.length - line.brief.length;
    line.text = line.brief;
  }
  const shown = lines.map(({ text }) => text);
  while (size > max && shown.length > 1) size -= shown.pop()?.length ?? 0;
  return shown.length < lines.length ? [...shown, `and ${count(lines.length - shown.length, 'more folder')}`] : shown;
}
