import type { Skill } from '../../../core/catalog/catalog.ts';
import { unmetGates } from '../../../core/catalog/gates.ts';
import { checkAlike } from '../../../core/catalog/lint/alike.ts';
import { checkBody, costsOf } from '../../../core/catalog/lint/cost.ts';
import { lintTree } from '../../../core/catalog/lint/lint.ts';
import type { Lint, SkillIds } from '../../../core/catalog/lint/lint.ts';
import type { Problem } from '../../../core/input/problem.ts';
import type { SkillRow } from '../api.ts';
import { filesBySkill } from './files.ts';
import { merged } from './layer.ts';
import type { Layer, SkillSource, Stack } from './layer.ts';
import { notLoadedIn } from './locate.ts';
import type { SkillFiles } from './locate.ts';
import type { SkillListing } from './types.ts';

const NO_COST = { listing: 0, body: 0, resources: 0, shared: 0 };

/** A cluster has no files as they were written, so it gets only the checks of loading and of length. */
function lintOf({ tree, catalog }: Layer, below: SkillIds): Pick<Lint, 'problems' | 'costs'> {
  if (tree) return lintTree(tree, catalog, below);
  const lengths = [...catalog.skills.values()].flatMap((skill) => checkBody(catalog, skill));
  return { problems: [...catalog.problems, ...lengths], costs: costsOf(catalog) };
}

/** For one skill, which in a large library takes a fraction of the time. */
function lintOne(layer: Layer, below: SkillIds, id: string): Pick<Lint, 'problems' | 'costs'> {
  const { catalog, tree } = layer;
  const skills = new Map([...catalog.skills].filter(([each]) => each === id));
  const { problems, costs } = lintOf({ ...layer, catalog: { ...catalog, skills } }, below);
  return {
    costs,
    problems: [...problems, ...(tree && skills.size > 0 ? checkAlike([...catalog.skills.values()]) : [])],
  };
}

/** A layer's cost and findings for each skill, or for only one, and the findings that are of none of those. */
export function findingsOf(
  layer: Layer,
  lower: readonly Layer[],
  only?: string,
): { of(id: string): Pick<SkillRow, 'tokens' | 'problems'>; rest: Problem[] } {
  const below = { has: (id: string): boolean => lower.some(({ catalog }) => catalog.skills.has(id)) };
  const { problems, costs } = only === undefined ? lintOf(layer, below) : lintOne(layer, below, only);
  const files = filesBySkill(layer, only);
  const owned = new Set([...files.values()].flat());
  const tokens = new Map(costs.map(({ id, ...cost }) => [id, cost]));
  return {
    of: (id) => ({
      tokens: tokens.get(id) ?? NO_COST,
      problems: problems.filter(({ path }) => files.get(id)?.includes(path)),
    }),
    rest: problems.filter(({ path }) => !owned.has(path)),
  };
}

/** With `only`, no other skill is listed or checked. */
export function listOf(stack: Stack, { env }: SkillSource, only?: string): SkillListing {
  const { layers } = stack;
  const inForce = merged(stack).skills;
  const list: SkillListing = {
    notLoaded: layers.flatMap((layer) =>
      [...notLoadedIn(layer)].map(([id, { source }]) => ({ id, layer: layer.name, source })),
    ),
    skills: [],
    layers: layers.map(({ name, catalog, dir }) => ({
      name,
      skills: catalog.skills.size,
      editable: dir !== undefined,
    })),
    folder: layers.at(-1)?.dir,
    problems: [...stack.problems],
  };
  for (const [level, layer] of layers.entries()) {
    const findings = findingsOf(layer, layers.slice(0, level), only);
    const prefix = layer.dir === undefined ? '' : `${layer.dir}/`;
    list.problems.push(...findings.rest.map((problem) => ({ ...problem, path: prefix + problem.path })));
    for (const id of layer.catalog.skills.keys()) {
      const skill = inForce.get(id);
      const isReplaced = layers.slice(level + 1).some(({ catalog }) => catalog.skills.has(id));
      if (!skill || isReplaced || id !== (only ?? id)) continue;
      list.skills.push({
        ...aboutSkill(skill),
        ...findings.of(skill.id),
        layer: layer.name,
        overrides: layers.slice(0, level).flatMap(({ name, catalog }) => (catalog.skills.has(skill.id) ? name : [])),
        editable: layer.dir !== undefined,
        gates: unmetGates(skill, {}),
        lacks: env ? unmetGates(skill, env) : skill.gates.missingFiles.map((file) => `the file ${file}`),
      });
    }
  }
  list.skills.sort((a, b) => a.id.localeCompare(b.id, 'en'));
  return list;
}

/** The row of a skill that does not load. */
export function notLoadedRow({ id, layer, files: [source = ''], errors = [] }: SkillFiles): SkillRow {
  return {
    id,
    description: '',
    keywords: [],
    format: /\.ya?ml$/i.test(source) ? 'entry' : 'SKILL.md',
    source,
    layer: layer.name,
    overrides: [],
    editable: true,
    allowedTools: [],
    modelInvocable: true,
    gates: [],
    lacks: [],
    tokens: NO_COST,
    problems: errors,
  };
}

function aboutSkill(skill: Skill): Pick<SkillRow, Exclude<keyof SkillRow & keyof Skill, 'gates'>> {
  const { id, description, keywords, format, source, allowedTools, modelInvocable } = skill;
  return { id, description, keywords, format, source, allowedTools, modelInvocable };
}
