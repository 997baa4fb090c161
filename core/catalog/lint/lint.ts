import { getOrCreate, sumBy } from '../../collections.ts';
import { warningAt, type Diagnostic } from '../../parse/diagnostics.ts';
import { SKILL_CHARS } from '../../prompt/budget.ts';
import { countCodePoints, estimateTokens } from '../../prompt/tokens.ts';
import { createWordReader } from '../../routing/words.ts';
import { formatCount } from '../../text.ts';
import { isCatalogEmpty, readCatalogText, type Catalog, type Skill } from '../catalog.ts';
import type { FileTree } from '../file-tree.ts';
import { ContentStore } from '../load/content-store.ts';
import { walkFolder } from '../load/folder.ts';
import { splitMarkdown } from '../load/frontmatter.ts';
import { compareLocations, loadCatalogTree } from '../load/load.ts';
import { inferSkillName } from '../load/skill-md.ts';
import { listSkillFiles, readSkillText, type SkillFile } from '../skill-files.ts';
import { checkSkillLinks } from './links.ts';
import { checkSpecification } from './specification.ts';

export interface LintResult {
  /** Diagnostics from both loading and linting. Paths are relative to the folder. */
  problems: Diagnostic[];
  costs: SkillTokenCost[];
  isEmpty: boolean;
}

/** Estimated tokens for each part of a skill. Binary files count as zero, because they are never sent to a model. */
export interface SkillTokenCost {
  id: string;
  /** The id and description, as they appear in the list of skills on demand. */
  listing: number;
  body: number;
  resources: number;
  shared: number;
}

export type SkillIds = Pick<ReadonlySet<string>, 'has'>;

export function lintFolder(dir: string, lowerLayerIds?: SkillIds): LintResult {
  const tree = walkFolder(dir);
  return lintTree(tree, loadCatalogTree(tree), lowerLayerIds);
}

/** `catalog` must be the result of loading `tree`. */
export function lintTree(tree: FileTree, catalog: Catalog, lowerLayerIds?: SkillIds): LintResult {
  const skills = [...catalog.skills.values()];
  const store = new ContentStore(tree);
  const skillMds = skills
    .filter(({ format }) => format === 'SKILL.md')
    .map(({ id, source }) => ({ id, source, markdown: splitMarkdown(store.text(source)) }));
  const problems = [
    ...catalog.problems,
    ...skillMds.flatMap(({ id, source, markdown }) =>
      checkSpecification(markdown, source, inferSkillName(tree, source), lowerLayerIds?.has(id) ?? false),
    ),
    ...skills.flatMap((skill) => checkBody(catalog, skill)),
    ...checkSkillLinks(tree, catalog, new Map(skillMds.map(({ id, markdown }) => [id, markdown.bodyLine]))),
    ...checkSimilarDescriptions(skills),
  ].sort(compareLocations);
  return { problems, costs: estimateSkillCosts(catalog), isEmpty: isCatalogEmpty(catalog) };
}

/** The body size that the Agent Skills specification recommends. */
const ADVISED = { tokens: 5000, lines: 500 };

export function checkBody(catalog: Catalog, skill: Skill): Diagnostic[] {
  const problem = findBodyProblem(readCatalogText(catalog, skill.body), skill);
  return problem === undefined ? [] : [warningAt({ path: skill.source }, `the body of "${skill.id}" ${problem}`)];
}

function findBodyProblem(body: string, { inject }: Skill): string | undefined {
  if (body === '') return 'is empty. Write what a model should do.';
  const chars = countCodePoints(body);
  const fix = 'Move detail into files beside it, which are read only when needed.';
  const cap = Math.min(inject.maxChars ?? Infinity, SKILL_CHARS.defaultValue);
  if (chars > cap) {
    const setting = cap === inject.maxChars ? 'its inject.max_chars' : `the default ${SKILL_CHARS.name}`;
    return `has ${formatCount(chars, 'character')}, and ${setting} cuts it at ${cap.toLocaleString('en-US')}. ${fix}`;
  }
  const [tokens, lines] = [estimateTokens(body), body.split('\n').length];
  if (tokens <= ADVISED.tokens && lines <= ADVISED.lines) return undefined;
  const advice = `${formatCount(ADVISED.lines, 'line')} and ${formatCount(ADVISED.tokens, 'token')}`;
  return `is long: ${formatCount(lines, 'line')} and about ${formatCount(tokens, 'token')}, where ${advice} are advised. ${fix}`;
}

/** The threshold for the cosine similarity of two descriptions, with terms weighted by inverse document frequency. */
const MAX_SIMILARITY = 0.7;

/** Warns about each skill whose description, as the router tokenizes it, is very similar to an earlier skill's. */
export function checkSimilarDescriptions(all: readonly Skill[]): Diagnostic[] {
  const skills = all.filter(({ modelInvocable }) => modelInvocable);
  const earlier = new Map<string, [Skill, number][]>();
  const problems: Diagnostic[] = [];
  for (const [skill, vector] of buildTermVectors(skills)) {
    const cosines = new Map<Skill, number>();
    for (const [term, weight] of vector) {
      const postings = getOrCreate(earlier, term, () => []);
      for (const [other, otherWeight] of postings) cosines.set(other, (cosines.get(other) ?? 0) + weight * otherWeight);
      postings.push([skill, weight]);
    }
    const [nearest] = [...cosines].filter(([, cosine]) => cosine >= MAX_SIMILARITY).sort(([, a], [, b]) => b - a);
    if (!nearest) continue;
    const pair = `"${skill.id}" and "${nearest[0].id}"`;
    const message = `the descriptions of ${pair} are too alike to route between. Say in each what sets it apart.`;
    problems.push(warningAt({ path: skill.source }, message));
  }
  return problems;
}

function buildTermVectors(skills: readonly Skill[]): [Skill, [term: string, weight: number][]][] {
  const readWords = createWordReader();
  const readTerms = ({ description }: Skill): string[] => [...new Set(readWords(description).map(({ term }) => term))];
  const described = skills.map((skill) => ({ skill, terms: readTerms(skill) }));
  const frequency = new Map<string, number>();
  for (const term of described.flatMap(({ terms }) => terms)) frequency.set(term, (frequency.get(term) ?? 0) + 1);
  // Smoothed, so that terms that two skills share still have weight in a small catalog.
  const rarity = (term: string): number => 1 + Math.log((skills.length + 10) / ((frequency.get(term) ?? 0) + 10));
  return described.map(({ skill, terms }) => {
    const length = Math.sqrt(sumBy(terms, (term) => rarity(term) ** 2));
    return [skill, terms.map((term) => [term, rarity(term) / length])];
  });
}

export function estimateSkillCosts(catalog: Catalog): SkillTokenCost[] {
  const known = new Map<string, number>();
  const estimateFile = (file: SkillFile): number =>
    getOrCreate(known, file.ref.digest, () => estimateTokens(readSkillText(catalog, file) ?? ''));
  return [...catalog.skills.values()].map((skill) => {
    const own = new Set(skill.files);
    const files = listSkillFiles(catalog, skill).filter(({ ref }) => ref.digest !== skill.body.digest);
    return {
      id: skill.id,
      listing: estimateTokens(`${skill.id}: ${skill.description}`),
      body: estimateTokens(readCatalogText(catalog, skill.body)),
      resources: sumBy(files, (file) => (own.has(file.path) ? estimateFile(file) : 0)),
      shared: sumBy(files, (file) => (own.has(file.path) ? 0 : estimateFile(file))),
    };
  });
}
