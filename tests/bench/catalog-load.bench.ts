import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import { loadFolder } from '../../core/catalog/folder.ts';
import { sample, samples } from '../support/paths.ts';

const ROUNDS = 11;
const COPIES = 10;

function* filesIn(folder: string): Generator<string> {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = `${folder}/${entry.name}`;
    if (entry.isDirectory()) yield* filesIn(path);
    else yield path;
  }
}

/** Every copy has its own names and content, so the loader gains nothing by keeping equal files once. */
function writeCopies(folder: string, copies: number): string {
  for (let copy = 0; copy < copies; copy += 1) {
    const root = join(folder, `copy-${copy}`);
    cpSync(sample('wshobson-agents', 'plugins'), root, { recursive: true });
    for (const path of filesIn(root)) {
      const text = readFileSync(path, 'utf8').replace(/^name: (.*)$/m, `name: $1-${copy}`);
      writeFileSync(path, `${text}\nCopy ${copy}.\n`);
    }
  }
  return folder;
}

/** The least that any loader does. */
function readAndParse(folder: string): number {
  let skills = 0;
  for (const path of filesIn(folder)) {
    const bytes = readFileSync(path);
    if (!path.endsWith('/SKILL.md')) continue;
    const text = bytes.toString();
    parse(text.slice(4, text.indexOf('\n---', 4)));
    skills += 1;
  }
  return skills;
}

/** The tasks take turns, so that a busy machine slows each alike. The first round warms up. */
function medians(tasks: [skills: number, run: () => number][]): number[] {
  const rounds = Array.from({ length: ROUNDS + 1 }, () =>
    tasks.map(([skills, run]) => {
      const start = performance.now();
      const found = run();
      if (found !== skills) throw new Error(`Found ${found} skills of ${skills}.`);
      return performance.now() - start;
    }),
  ).slice(1);
  return tasks.map((_, task) => rounds.map((round) => round[task]!).sort((a, b) => a - b)[Math.floor(ROUNDS / 2)]!);
}

function check(name: string, ratio: number, most: number) {
  console.log(`${name}: ${ratio.toFixed(2)}x (target: at most ${most}x)${ratio <= most ? '' : ' MISSED'}`);
  if (ratio > most) process.exitCode = 1;
}

if (samples) {
  const folder = mkdtempSync(join(tmpdir(), 'skillwave-bench-'));
  try {
    const [small, large] = [writeCopies(join(folder, 'small'), 1), writeCopies(join(folder, 'large'), COPIES)];
    const [floor, loadSmall, loadLarge] = medians([
      [178 * COPIES, () => readAndParse(large)],
      [178, () => loadFolder(small).skills.size],
      [178 * COPIES, () => loadFolder(large).skills.size],
    ]) as [number, number, number];
    console.log(`Catalog loading, median of ${ROUNDS} rounds`);
    console.log(`reading 1,780 skills' files and parsing their frontmatter: ${floor.toFixed(0)} ms`);
    console.log(`loading 178 skills: ${loadSmall.toFixed(0)} ms`);
    console.log(`loading 1,780 skills: ${loadLarge.toFixed(0)} ms`);
    check('against reading and parsing', loadLarge / floor, 2);
    check('against 178 skills', loadLarge / loadSmall, 12);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
} else {
  console.log('Catalog loading: skipped, because SKILLWAVE_SAMPLES is not set.');
}
