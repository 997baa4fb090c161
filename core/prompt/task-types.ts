import { stem } from 'porter2';

/** One row of a library's table of task types to files. */
interface Row {
  type: string;
  links: string[];
  /** The stems by which a task can be of this type. */
  cues: Set<string>;
}

/** Words that say nothing about a task's type. */
const EMPTY_WORDS = (
  'a an and the for of to in on or only via new section shared style ' +
  'creation implementation setup generation management feature existing code test common rules template templates examples'
).split(' ');

/** What users type for the words that such tables use. */
const SAME_MEANING: Readonly<Record<string, string>> = {
  authentication: 'auth login oauth signup',
  db: 'database sql',
  performance: 'perf slow faster latency',
  accessibility: 'a11y accessible wcag',
  styling: 'css style theme',
  api: 'endpoint',
  security: 'secure vulnerability xss csrf',
  infrastructure: 'infra terraform',
};

const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
const isEmpty = (word: string): boolean => word.length < 2 || EMPTY_WORDS.includes(word);

/**
 * The links that `context-loading.md` gives this skill for this task. The file is prose for a model,
 * so whatever is not a table row with a file name, under a heading that names the skill, is skipped.
 */
export function linksForTask(map: string, skillId: string, task: string): { link: string; type: string }[] {
  const rows = rowsFor(map, skillId);
  if (rows.length === 0) return [];
  const typed = new Set(wordsOf(task).map((word) => stem(word)));
  for (const [word, others] of Object.entries(SAME_MEANING)) {
    if (others.split(' ').some((other) => typed.has(stem(other)))) typed.add(stem(word));
  }
  const hits = (row: Row): string[] => [...row.cues].filter((cue) => typed.has(cue));
  const isOwn = (cue: string): boolean => rows.filter((row) => row.cues.has(cue)).length === 1;

  const singledOut = rows.filter((row) => hits(row).some(isOwn));
  if (singledOut.length > 0) return singledOut.flatMap(({ type, links }) => links.map((link) => ({ link, type })));

  // Only a word such as "bug" matched, which several rows have: load what they agree on.
  const alike = rows.filter((row) => hits(row).length > 0);
  const agreed = alike[0]?.links.filter((link) => alike.every((row) => row.links.includes(link))) ?? [];
  return agreed.map((link) => ({ link, type: alike.map((row) => row.type).join('" or "') }));
}

function rowsFor(map: string, skillId: string): Row[] {
  const rows: Row[] = [];
  let isOurs = false;
  for (const line of map.split('\n')) {
    if (line.startsWith('#')) isOurs = namesSkill(line, skillId);
    if (!isOurs || !line.includes('|')) continue;
    const [type = '', ...cells] = line.trim().replace(/^\|/, '').split('|');
    const files = cells.join(' ');
    const links = files.split(/[\s+,;`*()[\]]+/).filter((word) => /\w\.[a-z]\w{0,5}$/i.test(word));
    if (links.length === 0) continue;
    const words = wordsOf(`${type} ${files.replaceAll(/(?<![\w./-])[\w./-]*\/|\.[a-z]\w*/gi, ' ')}`);
    const cues = new Set(words.filter((word) => !isEmpty(word)).map((word) => stem(word)));
    rows.push({ type: type.trim(), links: [...new Set(links)], cues });
  }
  return rows;
}

/** `Developer Workflow Expert` names `oma-dev-workflow`: the id's words, after a prefix, start the heading's. */
function namesSkill(heading: string, skillId: string): boolean {
  const named = wordsOf(heading).filter((word) => !['agent', 'expert', 'specialist', 'skill'].includes(word));
  const id = wordsOf(skillId);
  return [id, id.slice(1)].some(
    (words) =>
      words.length > 0 && words.length === named.length && words.every((word, at) => named[at]?.startsWith(word)),
  );
}
