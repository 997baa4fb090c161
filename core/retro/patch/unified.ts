import { createTwoFilesPatch, diffLines, OMIT_HEADERS } from 'diff';

const BOM = '\uFEFF';

/**
 * The file as it is to be saved, given its edited text as `decodeText` has it. The mark of its byte order stays, as does
 * the ending of each line that is unchanged. New lines end as its first does.
 */
export function asSaved(original: string, edited: string): string {
  const mark = original.startsWith(BOM) ? BOM : '';
  const lines = original.slice(mark.length).split(/(?<=\n|\r(?!\n))/);
  const ending = /\r\n?|\n/.exec(original)?.[0] ?? '\n';
  const changes = diffLines(lines.join('').replaceAll(/\r\n?/g, '\n'), edited);
  const saved = changes.map(({ added, removed, count, value }) => {
    if (added) return value.replaceAll('\n', ending);
    const old = lines.splice(0, count).join('');
    return removed ? '' : old;
  });
  return mark + saved.join('');
}

/** One file's part of a patch, as `git diff` writes it. Without `before` the file is new. */
export function filePatch(path: string, before: string | undefined, after: string): string {
  const [a, b] = [quoted(`a/${path}`), quoted(`b/${path}`)];
  // Only a tab tells `patch` where a name with spaces ends.
  const end = path.includes(' ') ? '\t' : '';
  const from = before === undefined ? 'new file mode 100644\n--- /dev/null' : `--- ${a}${end}`;
  const hunks = createTwoFilesPatch(a, b, before ?? '', after, '', '', { context: 3, headerOptions: OMIT_HEADERS });
  return `diff --git ${a} ${b}\n${from}\n+++ ${b}${end}\n${hunks}`;
}

/** As git has a name with a quote, a backslash or a control character. */
function quoted(name: string): string {
  const octal = (byte: number): string => `\\${byte.toString(8).padStart(3, '0')}`;
  const escaped = name.replaceAll(/["\\\p{Cc}]/gu, (character) => Array.from(Buffer.from(character), octal).join(''));
  return escaped === name ? name : `"${escaped}"`;
}
