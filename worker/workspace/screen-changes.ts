// Keeps secrets and masks out of a step's file changes. A patch is never masked, because it would no longer apply.
import { GitOutputTooLargeError } from '../../core/git/git.ts';
import { formatRawPaths, joinNulFields, type RawPath } from '../../core/git/paths.ts';
import type { GitRepository } from '../../core/git/repository.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import { StepFailure } from '../attempt/attempt.ts';
import { MASKED, type Mask } from '../redact/mask.ts';

/** `tree` has the rejected files reverted. */
type Outcome = { tree: string; refusal?: StepFailure };

type Violation = 'adds secret' | 'shows secret' | 'adds mask';

/** An all-zero mode means that the file does not exist on that side. */
interface ChangedFile {
  before: { mode: string; id: string; path: RawPath };
  after: { mode: string; id: string; path: RawPath };
}

const ADVICE: Record<Violation, (paths: string) => string> = {
  'adds secret': (paths) =>
    `The changes to ${paths} hold a secret value, so they are refused and not stored. Take the value out: refer to its variable instead, or write the file outside the workspace.`,
  'shows secret': (paths) =>
    `The changes to ${paths} are refused and not stored: the repository has a secret value in or next to the changed lines, and the patch would show it. Undo them, and have that secret replaced.`,
  'adds mask': (paths) =>
    `The changes to ${paths} hold ${MASKED}, which stands for a secret and is not its value, so they are refused and not stored. Take it out. A step that needs the value must name its Secret in "secrets".`,
};

/** Compares two trees, and reverts each file whose patch would contain a secret or add a mask. */
export async function screenChanges(repository: GitRepository, from: string, to: string, mask: Mask): Promise<Outcome> {
  if (from === to || (mask.encodings.size === 0 && !mask.isInUse)) return { tree: to };
  const secrets = toByteStrings(mask);
  const patch = await diffAsText(repository, from, to);
  // A patch prefixes every line, so the quick search for a multi-line secret uses its longest line.
  const needles = [...secrets.map(longestLine), ...(mask.isInUse ? [MASKED] : [])];
  if (!needles.some((needle) => patch.includes(needle, 0, 'latin1'))) return { tree: to };

  const byIds = new Map<string, Violation>();
  for (const file of patch.toString('latin1').split(/\n(?=diff --git )/)) {
    if (!needles.some((needle) => file.includes(needle))) continue;
    const hunksAt = file.indexOf('\n@@ ');
    const violation = hunksAt < 0 ? undefined : findViolation(file.slice(hunksAt), secrets, mask);
    if (violation) byIds.set(/^index (\w+\.\.\w+)/m.exec(file)?.[1] ?? '', violation);
  }

  const refused = (await listChangedFiles(repository, from, to)).flatMap((entry) => {
    const { before, after } = entry;
    const none = '0'.repeat(after.id.length);
    // A file that became a symlink appears twice in the patch: removed, then added.
    const ids = [`${before.id}..${after.id}`, `${none}..${after.id}`, `${before.id}..${none}`];
    const isNewName = before.id === none || before.path !== after.path;
    const inName = isNewName ? findViolation(`\n+${after.path}`, secrets, mask) : undefined;
    const violation = inName ?? ids.map((pair) => byIds.get(pair)).find(Boolean);
    return violation ? [{ ...entry, violation }] : [];
  });
  if (refused.length === 0) return { tree: to };
  // Screen again, because git may pair renames differently without these files.
  const { tree } = await screenChanges(repository, from, await revert(repository, to, refused), mask);
  return { tree, refusal: buildRefusal(refused, mask) };
}

/** Diffs binary files as plain bytes. A stored patch compresses them, which would hide a secret. */
async function diffAsText(repository: GitRepository, from: string, to: string): Promise<Buffer> {
  const args = ['diff-tree', '-r', '-p', '--text', '--full-index', '--find-renames', from, to];
  const maxBytes = 2 * limits.changedFileBytes + limits.changesBytes;
  try {
    return (await repository.run(args, { config: ['core.quotePath=false'], maxBytes })).stdout;
  } catch (error) {
    if (!(error instanceof GitOutputTooLargeError)) throw error;
    const message = `The changes add and remove more than ${formatBytes(maxBytes)}. Leave the largest files as they were.`;
    throw StepFailure.permanent('ChangesTooLarge', message);
  }
}

function longestLine(text: string): string {
  return text.split('\n').reduce((longest, line) => (line.length > longest.length ? line : longest));
}

/** Each encoding as UTF-8 and UTF-16 bytes. Without its trailing zero, the UTF-16 form matches both byte orders. */
function toByteStrings(mask: Mask): string[] {
  return [...mask.encodings].flatMap((encoding) => [
    Buffer.from(encoding).toString('latin1'),
    Buffer.from(encoding, 'utf16le').toString('latin1').replace(/\0$/, ''),
  ]);
}

function findViolation(hunks: string, secrets: readonly string[], mask: Mask): Violation | undefined {
  const lines = hunks.split('\n');
  const sideWithout = (sign: string): string =>
    lines.flatMap((line) => (line.startsWith(sign) ? [] : line.slice(1))).join('\n');
  const [before, after] = [sideWithout('+'), sideWithout('-')];
  const isAdded = (text: string): boolean =>
    after.includes(text) && countOccurrences(after, text) > countOccurrences(before, text);
  if (secrets.some(isAdded)) return 'adds secret';
  // A password such as `postgres` may occur in the repository as an ordinary word, which reveals nothing.
  if (secrets.some((secret) => !/^[a-z]+$/i.test(secret) && before.includes(secret))) return 'shows secret';
  return mask.isInUse && isAdded(MASKED) ? 'adds mask' : undefined;
}

const countOccurrences = (text: string, part: string): number => text.split(part).length - 1;

async function listChangedFiles(repository: GitRepository, from: string, to: string): Promise<ChangedFile[]> {
  const fields = await repository.fields(['diff-tree', '-r', '-z', '--find-renames', from, to]);
  const entries: ChangedFile[] = [];
  for (let at = 0; at < fields.length;) {
    const [oldMode = '', mode = '', oldId = '', id = '', status = ''] = fields[at++]?.slice(1).split(' ') ?? [];
    const oldPath = fields[at++] ?? '';
    const path = status.startsWith('R') ? (fields[at++] ?? '') : oldPath;
    entries.push({ before: { mode: oldMode, id: oldId, path: oldPath }, after: { mode, id, path } });
  }
  return entries;
}

async function revert(repository: GitRepository, tree: string, entries: readonly ChangedFile[]): Promise<string> {
  const index = 'screening';
  const lines = [
    ...entries.map(({ after }) => `0 ${after.id}\t${after.path}`),
    ...entries.map(({ before }) => `${before.mode} ${before.id}\t${before.path}`),
  ];
  await repository.run(['read-tree', tree], { index });
  const input = joinNulFields(lines);
  await repository.run(['update-index', '--add', '--replace', '-z', '--index-info'], { index, input });
  return repository.line(['write-tree'], { index });
}

function buildRefusal(refused: readonly (ChangedFile & { violation: Violation })[], mask: Mask): StepFailure {
  const violations = [...new Set(refused.map(({ violation }) => violation))];
  const listPaths = (kind: Violation): RawPath[] =>
    refused.flatMap(({ violation, after }) => (violation === kind ? after.path : []));
  const message = violations.map((violation) => ADVICE[violation](formatRawPaths(listPaths(violation))));
  const reason = violations.every((violation) => violation === 'adds mask') ? 'ChangesHoldMask' : 'ChangesHoldSecret';
  return StepFailure.permanent(reason, mask.text(message.join('\n')));
}
