import { filesIn } from '../../worker/workspace/patch-text.ts';
import type { Both, Diffs } from './comparison.ts';
import { diffNamed } from './text-diff.ts';

/** File by file, how what one patch does differs from what the other does. */
export function diffPatches({ before = '', after = '' }: Partial<Both<string>>): Diffs {
  return diffNamed({ before: editsIn(before), after: editsIn(after) });
}

/** A binary file's edit is told by its `index` line, which names its content. */
function editsIn(patch: string): Map<string, string> {
  const files = patch.split(/(?<=\n)(?=diff --git )/).filter(Boolean);
  return new Map(
    files.map((file) => {
      const hunksAt = file.indexOf('\n@@ ') + 1;
      const [head = ''] = (hunksAt ? file.slice(0, hunksAt) : file).split(/(?<=\nGIT binary patch\n)/);
      const names = hunksAt ? /^(?:diff --git|index|---|\+\+\+) .*\n/gm : /^diff --git .*\n/;
      return [filesIn(head)[0] ?? '', head.replace(names, '') + (hunksAt ? file.slice(hunksAt) : '')];
    }),
  );
}
