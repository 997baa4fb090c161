import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { sample, samples } from '../support/paths.ts';

const ROUNDS = 11;
const COPIES = 10;
const SKILLS = 178 * COPIES;

function* filesIn(folder: string): Generator<string> {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = `${folder}/${entry.name}`;
    if (entry.isDirectory()) yield* filesIn(path);
    else yield path;
  }
}

/** Every copy has its own names and content, so the loader gains nothing by keeping equal files once. */
function writeCopies(folder: string): string[] {
  return Array.from({ length: COPIES }, (_, copy) => {
    const root = join(folder, `copy-${copy}`);
    cpSync(sample('wshobson-agents', 'plugins'), root, { recursive: true });
    for (const path of filesIn(root)) {
      const text = readFileSync(path, 'utf8').replace(/^name: (.*)$/m, `name: $1-${copy}`);
      writeFileSync(path, `${text}\nCopy ${copy}.\n`);
    }
    return root;
  });
}

/** The baseline: the minimum work that any loader must do. */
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

/** The tasks are interleaved, so that a busy machine slows them equally. The first round is a warm-up. */
function medians(tasks: (() => number)[]): number[] {
  const rounds = Array.from({ length: ROUNDS + 1 }, () =>
    tasks.map((run) => {
      const start = performance.now();
      const found = run();
      if (found !== SKILLS) throw new Error(`Found ${found} skills of ${SKILLS}.`);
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
    const copies = writeCopies(folder);
    // A single small load ends before its garbage is collected, so the small figure is the mean over all copies.
    const [floor, loadEach, loadLarge] = medians([
      () => readAndParse(folder),
      () => copies.reduce((skills, copy) => skills + loadCatalogFolder(copy).skills.size, 0),
      () => loadCatalogFolder(folder).skills.size,
    ]) as [number, number, number];
    const loadSmall = loadEach / COPIES;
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
