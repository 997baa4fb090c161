// Measures how often the router finds the right skill for a task in a user's words, compared with plain BM25. With
// --tuning it skips the held-out tasks and prints each miss.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import MiniSearch from 'minisearch';
import { parse } from 'yaml';
import { formatTable } from '../../cli/output/table.ts';
import { readCatalogText, type Catalog } from '../../core/catalog/catalog.ts';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { createSkillRouter, type SkillRouter } from '../../core/routing/router.ts';
import { createWordReader } from '../../core/routing/words.ts';
import { sample, samples } from '../support/paths.ts';

type Rank = (task: string) => string[];
interface Tasks {
  labelled: [skill: string, task: string][];
  unrelated: string[];
}

const read = (name: string) => parse(readFileSync(join(import.meta.dirname, 'routing', name), 'utf8'));
const whole: Tasks = { labelled: Object.entries(read('tasks.yaml')), unrelated: read('unrelated.yaml') };
const half = (parity: number): Tasks => ({
  labelled: whole.labelled.filter((_, at) => at % 2 === parity),
  unrelated: whole.unrelated.filter((_, at) => at % 2 === parity),
});

const ranking = (router: SkillRouter) => (task: string) => router.route(task).map(({ id }) => id);

/** The sum of each word's BM25 score. MiniSearch's own total is also multiplied by the number of words found. */
function bm25(catalog: Catalog, withBodies: boolean, tokenize: (text: string) => string[]): Rank {
  const index = new MiniSearch({ fields: ['text'], tokenize, searchOptions: { bm25: { k: 1.2, b: 0.75, d: 0 } } });
  for (const { id, description, body } of catalog.skills.values()) {
    index.add({ id, text: [id, description, withBodies ? readCatalogText(catalog, body) : ''].join('\n') });
  }
  return (task) =>
    index
      .search(task)
      .sort((a, b) => b.score / b.queryTerms.length - a.score / a.queryTerms.length)
      .map(({ id }) => String(id));
}

function measure(rank: Rank, { labelled, unrelated }: Tasks) {
  const places = labelled.map(([skill, task]) => rank(task).indexOf(skill));
  const within = (top: number) => (100 * places.filter((place) => place >= 0 && place < top).length) / places.length;
  return { first: within(1), topFive: within(5), silent: unrelated.filter((task) => rank(task).length === 0).length };
}

function check(target: string, isMet: boolean) {
  console.log(`${isMet ? 'met   ' : 'MISSED'}  ${target}`);
  if (!isMet) process.exitCode = 1;
}

function report(catalog: Catalog) {
  const readWords = createWordReader();
  const router = ranking(createSkillRouter(catalog));
  const methods: Record<string, Rank> = {
    router,
    'router, no vocabulary': ranking(createSkillRouter(catalog, undefined, { same: '', alike: '', implies: '' })),
    'BM25, stems and bodies': bm25(catalog, true, (text) => readWords(text).map(({ term }) => term)),
    'BM25, plain': bm25(catalog, false, (text) => text.match(/[\p{L}\p{N}]+/gu) ?? []),
  };
  const sets = { 'tuning half': half(0), 'held-out half': half(1), 'all 100': whole };
  const rows = Object.entries(sets).flatMap(([set, tasks]) =>
    Object.entries(methods).map(([method, rank]) => {
      const { first, topFive, silent } = measure(rank, tasks);
      return [set, method, `${first}%`, `${topFive}%`, `${silent} of ${tasks.unrelated.length}`];
    }),
  );
  console.log(`Routing model-labelled tasks over ${catalog.skills.size} skills`);
  console.log(formatTable(['TASKS', 'METHOD', 'FIRST', 'TOP FIVE', 'UNRELATED GET NOTHING'], rows));

  for (const set of ['held-out half', 'all 100'] as const) {
    const { first, topFive, silent } = measure(router, sets[set]);
    check(`${set}: first for 80% (${first}%)`, first >= 80);
    check(`${set}: in the top five for 93% (${topFive}%)`, topFive >= 93);
    check(`${set}: unrelated tasks get nothing`, silent === sets[set].unrelated.length);
  }
  const [login] = createSkillRouter(loadCatalogFolder(sample('oh-my-agent'))).route(
    'Build a login form with Tailwind CSS',
  );
  check(`"Build a login form with Tailwind CSS" goes to oma-frontend (${login?.id})`, login?.id === 'oma-frontend');
}

function showTuningMisses(catalog: Catalog) {
  const more = read('tuning.yaml');
  const tasks: Tasks = {
    labelled: [...half(0).labelled, ...more.tasks.flatMap(Object.entries)],
    unrelated: [...half(0).unrelated, ...more.unrelated],
  };
  const router = createSkillRouter(catalog);
  for (const [skill, task] of [...tasks.labelled, ...tasks.unrelated.map((text) => [undefined, text] as const)]) {
    const matches = router.route(task);
    if (matches[0]?.id === skill) continue;
    console.log(`${task}\n  wanted ${skill ?? 'nothing'} (place ${matches.findIndex(({ id }) => id === skill) + 1})`);
    console.log(`  got ${matches[0] ? `${matches[0].id}: ${matches[0].why}` : 'nothing'}`);
  }
  console.log(measure(ranking(router), tasks));
}

if (!samples) console.log('The routing benchmark is skipped: SKILLWAVE_SAMPLES is not set.');
else (process.argv.includes('--tuning') ? showTuningMisses : report)(loadCatalogFolder(sample('wshobson-agents')));
