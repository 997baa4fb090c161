import { API_VERSION } from '../../core/api/manifest.ts';
import { findUnmetGates, type Catalog } from '../../core/catalog/catalog.ts';
import { createAgentLayer, mergeCatalogs } from '../../core/catalog/layers.ts';
import {
  checkBody,
  checkSimilarDescriptions,
  estimateSkillCosts,
  lintTree,
  type LintResult,
  type SkillIds,
} from '../../core/catalog/lint/lint.ts';
import type { Environment } from '../../core/environment.ts';
import { warningAt, type Diagnostic } from '../../core/parse/diagnostics.ts';
import { toObjectDocument } from '../../core/parse/document.ts';
import { loadWorkflowDocument } from '../../core/workflow/definition.ts';
import { expandWorkflow } from '../../core/workflow/expand.ts';
import { previewStep } from '../../core/workflow/preview.ts';
import type { SkillList, SkillPreview, SkillRow } from '../api/responses.ts';
import { findNotLoaded, listFilesBySkill, type LocatedSkill } from './files.ts';
import { isEditableLayer, mergeLayers, type LayerStack, type SkillLayer, type SkillSource } from './source.ts';

const NO_COST = { listing: 0, body: 0, resources: 0, shared: 0 };

/** With `only`, no other skill is listed or linted. */
export function buildSkillList(stack: LayerStack, { env }: SkillSource, only?: string): SkillList {
  const { layers } = stack;
  const effective = mergeLayers(stack).skills;
  const folder = layers.at(-1)?.dir;
  const list: SkillList = { notLoaded: [], skills: [], layers: [], folder, problems: [...stack.problems] };
  for (const [level, layer] of layers.entries()) {
    list.layers.push({ name: layer.name, skills: layer.catalog.skills.size, editable: isEditableLayer(layer) });
    for (const [id, { source }] of findNotLoaded(layer)) list.notLoaded.push({ id, layer: layer.name, source });
    const findings = collectFindings(layer, layers.slice(0, level), only);
    const prefix = layer.dir === undefined ? '' : `${layer.dir}/`;
    list.problems.push(...findings.rest.map((problem) => ({ ...problem, path: prefix + problem.path })));
    for (const id of layer.catalog.skills.keys()) {
      const skill = effective.get(id);
      const isReplaced = layers.slice(level + 1).some(({ catalog }) => catalog.skills.has(id));
      if (!skill || isReplaced || id !== (only ?? id)) continue;
      const { description, keywords, format, source, allowedTools, modelInvocable } = skill;
      const declared = { id: skill.id, description, keywords, format, source, allowedTools, modelInvocable };
      list.skills.push({
        ...declared,
        ...findings.forSkill(skill.id),
        layer: layer.name,
        overrides: layers.slice(0, level).flatMap(({ name, catalog }) => (catalog.skills.has(skill.id) ? name : [])),
        editable: layer.dir !== undefined,
        gates: findUnmetGates(skill, {}),
        lacks: env ? findUnmetGates(skill, env) : skill.gates.missingFiles.map((file) => `the file ${file}`),
      });
    }
  }
  list.skills.sort((a, b) => a.id.localeCompare(b.id, 'en'));
  return list;
}

export function buildNotLoadedRow({ id, layer, files: [source = ''], errors = [] }: LocatedSkill): SkillRow {
  const format = /\.ya?ml$/i.test(source) ? 'entry' : 'SKILL.md';
  const defaults = { description: '', keywords: [], allowedTools: [], modelInvocable: true, gates: [], lacks: [] };
  const location = { source, layer: layer.name, overrides: [], editable: true };
  return { id, format, ...defaults, ...location, tokens: NO_COST, problems: errors };
}

interface Findings {
  forSkill(id: string): Pick<SkillRow, 'tokens' | 'problems'>;
  /** The diagnostics that belong to none of the linted skills. */
  rest: Diagnostic[];
}

/** Lints a layer, or `only` one of its skills. */
export function collectFindings(layer: SkillLayer, lower: readonly SkillLayer[], only?: string): Findings {
  const below = { has: (id: string): boolean => lower.some(({ catalog }) => catalog.skills.has(id)) };
  const { problems, costs } = only === undefined ? lintLayer(layer, below) : lintSkill(layer, below, only);
  const files = listFilesBySkill(layer, only);
  const owned = new Set([...files.values()].flat());
  const tokens = new Map(costs.map(({ id, ...cost }) => [id, cost]));
  const getProblems = (id: string): Diagnostic[] => problems.filter(({ path }) => files.get(id)?.includes(path));
  const rest = problems.filter(({ path }) => !owned.has(path));
  return { forSkill: (id) => ({ tokens: tokens.get(id) ?? NO_COST, problems: getProblems(id) }), rest };
}

/** A cluster's catalog has no source files, so it gets only the load and length checks. */
function lintLayer({ tree, catalog }: SkillLayer, below: SkillIds): Pick<LintResult, 'problems' | 'costs'> {
  if (tree) return lintTree(tree, catalog, below);
  const lengths = [...catalog.skills.values()].flatMap((skill) => checkBody(catalog, skill));
  return { problems: [...catalog.problems, ...lengths], costs: estimateSkillCosts(catalog) };
}

/** Lints one skill, which in a large library takes a fraction of the time. */
function lintSkill(layer: SkillLayer, below: SkillIds, id: string): Pick<LintResult, 'problems' | 'costs'> {
  const { catalog, tree } = layer;
  const skills = new Map([...catalog.skills].filter(([each]) => each === id));
  const { problems, costs } = lintLayer({ ...layer, catalog: { ...catalog, skills } }, below);
  const similar = tree && skills.size > 0 ? checkSimilarDescriptions([...catalog.skills.values()]) : [];
  return { costs, problems: [...problems, ...similar] };
}

const TASK_PLACEHOLDER = "(The step's task goes here.)";

/** Composes the prompt of a step that uses only this skill, as a worker would if its requirements were met. */
export function composeSkillPrompt(from: Catalog, id: string, env: Environment): SkillPreview {
  const skill = from.skills.get(id);
  if (!skill) return { problems: [] };
  const ungated = { ...skill, gates: { requiredEnv: [], requiredEnvAny: [], missingFiles: [] } };
  const catalog = mergeCatalogs([
    { ...from, skills: new Map([[id, ungated]]), problems: [] },
    createAgentLayer([{ id: 'preview', type: 'echo' }]),
  ]);
  const spec = { steps: [{ id: 'preview', agent: 'preview', skills: [id], description: TASK_PLACEHOLDER }] };
  const document = toObjectDocument({ apiVersion: API_VERSION, kind: 'Workflow', metadata: { name: 'preview' }, spec });
  const [step] = expandWorkflow(loadWorkflowDocument(document, 'preview').definition, catalog).steps;
  const preview = step && previewStep(step, { catalog, inputs: {}, env });
  if (!preview || !('prompt' in preview)) throw new Error(`no prompt could be composed with the skill "${id}"`);
  const { prompt, warnings } = preview;
  const problems = warnings.map((warning) => warningAt({ path: skill.source }, warning));
  return { prompt: [prompt.system, prompt.user].filter(Boolean).join('\n\n'), problems };
}
