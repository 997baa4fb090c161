import picomatch from 'picomatch';
import { z } from 'zod';
import { toItemReference, type DefaultedStep, type FieldReference } from '../api/graph.ts';
import type { StepFields } from '../api/manifest.ts';
import type { AgentWork } from '../api/step.ts';
import { findSkill, qualifySkillId, readCatalogText, type Catalog, type Skill } from '../catalog/catalog.ts';
import { CATALOG_LABEL, readConfigMaps } from '../catalog/pack/config-maps.ts';
import { describeMissingPaths } from '../catalog/path-references.ts';
import { toObjectDocument } from '../parse/document.ts';
import { fillInputs } from '../parse/placeholders.ts';
import { validateDocument } from '../parse/validate.ts';
import { buildRouterInSlices, type SkillRouter } from '../routing/router.ts';
import type { SlicedWork } from '../slices.ts';
import { formatCount, truncate } from '../text.ts';
import { describeMissingFiles, hasRequiredFiles, resolveSkill, type ResolveContext } from './lookup.ts';

/** A longer list costs tokens on every turn, and models choose from it less accurately. */
const ON_DEMAND_LIMIT = 20;

/** Routing uses only the start of each input. A whole diff or log would outweigh the task's own words. */
const ROUTED_INPUT_CHARS = 2000;

type StepSkills = { skills: string[]; skillsOnDemand: string[]; routed: AgentWork['routed'] };

/** The skills that one `skillsOnDemand` list expands to. */
interface OnDemandSet {
  named: Set<string>;
  all: Skill[];
  router?: SkillRouter;
}

/** A glob compiles to a backtracking regular expression that runs for each skill, so its complexity is limited. */
function isSimpleGlob(pattern: string): boolean {
  return pattern.length <= 128 && !pattern.includes('(') && (pattern.match(/\*+|\{/g) ?? []).length <= 4;
}

/** Resolves steps' skill fields to ids. Search indexes and glob matches are computed once and shared between steps. */
export class SkillResolver {
  readonly #context: ResolveContext;
  readonly #inputs: Record<string, string>;
  readonly #offers = new Map<string, OnDemandSet>();
  readonly #warned = new Set<string>();
  #router: SkillRouter | undefined;

  constructor(context: ResolveContext, inputs: Readonly<Record<string, string>> = {}) {
    this.#context = { ...context, diagnostics: context.skillDiagnostics ?? context.diagnostics };
    const starts = Object.entries(inputs).map(([name, text]) => [name, truncate(text, ROUTED_INPUT_CHARS)] as const);
    this.#inputs = Object.fromEntries(starts);
  }

  *resolve(step: DefaultedStep): SlicedWork<StepSkills> {
    const task = fillInputs(step.description ?? '', this.#inputs);
    const routed = step.skills === 'auto' ? yield* this.#route(step, task) : [];
    const skills =
      step.skills === 'auto'
        ? routed.map(({ id }) => id)
        : this.resolveNamed(step.skills, step.origin('skills'), step.missingSkills);
    const skillsOnDemand = yield* this.#onDemand(step, task, new Set(skills));
    this.#warnAbout(skills, step, 'skills');
    this.#warnAbout(skillsOnDemand, step, 'skillsOnDemand');
    return { skills, skillsOnDemand, routed };
  }

  /** Warns once per skill about duplicate definitions and missing files. */
  #warnAbout(ids: readonly string[], step: DefaultedStep, list: 'skills' | 'skillsOnDemand'): void {
    const { catalog, diagnostics } = this.#context;
    for (const skill of ids.flatMap((id) => catalog.skills.get(id) ?? [])) {
      const { id, duplicates, missingPaths } = skill;
      const qualified = qualifySkillId(skill);
      const isAmbiguous = duplicates && !(qualified !== id && step[list]?.includes(qualified));
      for (const message of [isAmbiguous && duplicates, missingPaths && describeMissingPaths(id, missingPaths)]) {
        if (!message || this.#warned.has(message)) continue;
        this.#warned.add(message);
        diagnostics.warn(step.origin(list).field, message);
      }
    }
  }

  resolveNamed(ids: string[] | undefined, reference: FieldReference, missing: StepFields['missingSkills']): string[] {
    const { catalog, diagnostics } = this.#context;
    const found = (ids ?? []).flatMap((id, index) => {
      const at = toItemReference(reference, index);
      if (missing !== 'Warn' || findSkill(catalog, id)) return resolveSkill(id, at, this.#context)?.id ?? [];
      const hint = 'To have it, add its folder to the catalog.';
      diagnostics.warn(at.field, `${at.owner} runs without the skill "${id}", which the catalog lacks. ${hint}`);
      return [];
    });
    return [...new Set(found)];
  }

  offer(patterns: readonly string[], reference: FieldReference): OnDemandSet {
    const key = JSON.stringify(patterns);
    const known = this.#offers.get(key);
    if (known) return known;
    const all = new Set(patterns.flatMap((pattern, at) => this.#matching(pattern, toItemReference(reference, at))));
    const named = new Set(patterns.flatMap((pattern) => findSkill(this.#context.catalog, pattern)?.id ?? []));
    const offer = { named, all: [...all] };
    this.#offers.set(key, offer);
    return offer;
  }

  *#route(step: DefaultedStep, task: string): SlicedWork<AgentWork['routed']> {
    const { catalog, diagnostics } = this.#context;
    this.#router ??= yield* buildRouterInSlices(catalog);
    const routed = this.#router.choose(task).map(({ id, why }) => ({ id, why }));
    const message = `no skill fits step "${step.id}", so "skills: auto" gives it none.`;
    if (routed.length === 0) diagnostics.warn(step.origin('skills').field, message);
    return routed;
  }

  #matching(pattern: string, reference: FieldReference): Skill[] {
    const { catalog, diagnostics } = this.#context;
    const warn = (message: string): void => diagnostics.warn(reference.field, message);
    if (catalog.skills.has(pattern) || !picomatch.scan(pattern).isGlob) {
      const skill = resolveSkill(pattern, reference, this.#context);
      if (skill?.modelInvocable === false) {
        warn(`the skill "${pattern}" has disable-model-invocation, so it is not offered. Name it under skills.`);
      }
      return skill?.modelInvocable ? [skill] : [];
    }
    if (!isSimpleGlob(pattern)) {
      const limit = 'the limit for a glob is 128 characters, with four of * and {, and no parentheses';
      const message = `"${truncate(pattern, 40)}" in skillsOnDemand is too complex: ${limit}. Give several.`;
      diagnostics.error(reference.field, message);
      return [];
    }
    const matches = picomatch(pattern, { dot: true, bash: true });
    const matched = [...catalog.skills.values()].filter(
      (skill) =>
        skill.modelInvocable && (matches(skill.id) || (pattern.includes(':') && matches(qualifySkillId(skill)))),
    );
    if (matched.length === 0) warn(`"${pattern}" in skillsOnDemand matches no skill that a model may load.`);
    for (const skill of matched.filter((each) => !hasRequiredFiles(each))) {
      warn(`the skill "${skill.id}" is gated off, so it is not offered: ${describeMissingFiles(skill)}.`);
    }
    return matched.filter(hasRequiredFiles);
  }

  *#onDemand(step: DefaultedStep, task: string, injected: ReadonlySet<string>): SlicedWork<string[]> {
    const reference = step.origin('skillsOnDemand');
    const offer = this.offer(step.skillsOnDemand ?? [], reference);
    const ids = offer.all.map(({ id }) => id).filter((id) => !injected.has(id));
    if (ids.length <= ON_DEMAND_LIMIT) return ids;

    offer.router ??= yield* buildRouterInSlices(this.#context.catalog, offer.all);
    const named = ids.filter((id) => offer.named.has(id));
    const best = offer.router.shortlist(task, ON_DEMAND_LIMIT + injected.size).filter((id) => !injected.has(id));
    const message = `step "${step.id}" has ${formatCount(ids.length, 'skill')} on demand, and is offered the ${ON_DEMAND_LIMIT} that fit its task best.`;
    const hint = '"skillwave render" lists them; narrow the list to choose.';
    this.#context.diagnostics.warn(reference.field, `${message} ${hint}`);
    // Skills listed by id take priority over glob matches.
    return [...new Set(named.length <= ON_DEMAND_LIMIT ? [...named, ...best] : best)].slice(0, ON_DEMAND_LIMIT);
  }
}

const textMap = z.record(z.string(), z.string()).optional();

const metadataSchema = z.object({ name: z.string(), labels: textMap });
const configMapSchema = z.object({ metadata: metadataSchema, data: textMap, binaryData: textMap });
const checkoutSchema = z.object({ skills: z.array(configMapSchema).optional() });

/**
 * Reads the catalog layer in a checkout's output. Anyone who can push to the repository controls it, so it may not
 * supply agents, MCP servers or skills that expand `${VAR}`: those run code or read the worker's environment.
 */
export function readRepositorySkills(checkout: unknown, folder: string): { layer: Catalog; warnings: string[] } {
  const configMaps = validateDocument(toObjectDocument(checkout), checkoutSchema).value.skills ?? [];
  const read = readConfigMaps(
    configMaps.filter(({ metadata }) => metadata.labels?.[CATALOG_LABEL] !== undefined),
    new Map(configMaps.map((configMap) => [configMap.metadata.name, configMap])),
  );
  const others = [read.agents, read.mcpServers, read.tools].flatMap((entries) => [...entries.keys()]);
  const usingVariables = new Set([...read.skills.values()].filter((skill) => fillsVariables(read, skill)));
  const where = `The workspace's folder "${folder}"`;
  const warnings = read.skills.size === 0 ? [`${where} holds no skill.`] : [];
  if (others.length > 0) {
    warnings.push(`${where} may supply only skills, so these entries are left out: ${others.join(', ')}.`);
  }
  for (const { id } of usingVariables) {
    const rule = `${where} may not put the worker's variables in a prompt`;
    warnings.push(`${rule}, so the skill "${id}" is left out. Move it to the catalog.`);
  }
  const skills = new Map([...read.skills].filter(([, skill]) => !usingVariables.has(skill)));
  const inFolder = (path: string): string => path.replace(/^ConfigMap [^/]*/, () => folder);
  const problems = read.problems.map((problem) => ({ ...problem, path: inFolder(problem.path) }));
  return { layer: { ...read, skills, agents: new Map(), mcpServers: new Map(), tools: new Map(), problems }, warnings };
}

function fillsVariables(catalog: Catalog, { format, gates, body }: Skill): boolean {
  const declared = [...gates.requiredEnv, ...gates.requiredEnvAny];
  if (format !== 'entry' || declared.length === 0) return false;
  const text = readCatalogText(catalog, body);
  return declared.some((name) => text.includes(`\${${name}}`));
}
