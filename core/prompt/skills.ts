import type { AgentWork } from '../api/step.ts';
import { findUnmetGates, readCatalogText, type Catalog, type Skill } from '../catalog/catalog.ts';
import { withPathsOnDisk } from '../catalog/skill-files.ts';
import { getFirstEnv, type Environment } from '../environment.ts';
import type { LoadedSkillText } from '../run/transcript.ts';
import { formatCount, truncate } from '../text.ts';
import { SKILL_CHARS, type SkillTextBuffer, type TokenBudget } from './budget.ts';
import type { PromptInput, PromptReport } from './input.ts';
import { computeFairShare, countCodePoints, countCodePointsWithin, estimateTokens } from './tokens.ts';

/** An explicitly named skill has unmet gates. Running without it would change the task, so the step fails. */
export class GatedSkillError extends Error {
  constructor(step: string, skill: string, missing: readonly string[]) {
    super(
      `step "${step}" names the skill "${skill}", which is gated off: it lacks ${missing.join(' and ')}. ` +
        "Supply what it lacks, or take the skill out of the step's skills.",
    );
    this.name = 'GatedSkillError';
  }
}

type AttachedSkill = { skill: Skill; why: string };

/** Returns the step's skills whose gates are met, deduplicated and in their listed order. */
export function selectUsableSkills(
  { step: { spec }, catalog, env }: PromptInput,
  work: AgentWork,
  report: PromptReport,
): { attached: AttachedSkill[]; onDemand: Skill[] } {
  const find = (id: string): Skill => {
    const skill = catalog.skills.get(id);
    if (!skill) throw new Error(`step "${spec.id}" names the skill "${id}", which its catalog lacks`);
    return skill;
  };
  const leaveOut = (skill: Skill, why: string): [] => {
    report.warnings.push(`skill "${skill.id}" is left out: ${why}.`);
    report.loaded.push({ skill: skill.id, why, chars: 0, state: 'left out' });
    return [];
  };
  const gatedOff = (missing: string[]): string => `it is gated off, as it lacks ${missing.join(' and ')}`;

  const named = new Set(spec.skills);
  const attached = [...named].map(find).flatMap((skill): AttachedSkill[] => {
    const routed = work.routed.find(({ id }) => id === skill.id);
    const missing = findUnmetGates(skill, env);
    if (missing.length === 0) return [{ skill, why: routed?.why ?? 'named by the step' }];
    if (routed) return leaveOut(skill, gatedOff(missing));
    throw new GatedSkillError(spec.id, skill.id, missing);
  });

  const others = [...new Set(spec.skillsOnDemand)].filter((id) => !named.has(id));
  const onDemand = others.map(find).flatMap((skill) => {
    const missing = findUnmetGates(skill, env);
    if (missing.length > 0) return leaveOut(skill, gatedOff(missing));
    return skill.modelInvocable ? [skill] : leaveOut(skill, 'disable-model-invocation keeps it from skillsOnDemand');
  });
  return { attached, onDemand };
}

/** Replaces an agent's API key among the variables that skills can see. */
export const WITHHELD_KEY = '[withheld]';

interface SkillBody {
  text: string;
  /** Whether `inject.max_chars` truncated the text. */
  isCut: boolean;
  warnings: string[];
}

/** Returns a skill's body as the model receives it, in a prompt or from `read_skill`. */
export function renderSkillBody(catalog: Catalog, skill: Skill, env: Environment): SkillBody {
  const warnings: string[] = [];
  const written = withPathsOnDisk(readCatalogText(catalog, skill.body), skill);
  const whole = (skill.format === 'entry' ? fillVariables(written, skill, env, warnings) : written).trim();
  const text = truncate(whole, skill.inject.maxChars ?? Infinity);
  if (text !== whole) {
    const sizes = `from ${formatCount(countCodePoints(whole), 'character')} to ${formatCount(countCodePoints(text), 'character')}`;
    warnings.push(`skill "${skill.id}" is cut ${sizes} by its inject.max_chars.`);
  }
  return { text, isCut: text !== whole, warnings };
}

/** Only variables that the skill declares are expanded, so that it can't read a secret unnoticed. */
function fillVariables(text: string, { id, gates }: Skill, env: Environment, warnings: string[]): string {
  const declared = new Set([...gates.requiredEnv, ...gates.requiredEnvAny]);
  return text.replaceAll(/\$\{([A-Za-z_]\w*)\}/g, (placeholder, name: string) => {
    if (!declared.has(name)) {
      warnings.push(`skill "${id}" keeps ${placeholder} as written. To fill it in, list ${name} under required_env.`);
      return placeholder;
    }
    const value = getFirstEnv(env, name);
    if (value === undefined) warnings.push(`skill "${id}" uses ${placeholder}, which is not set and so is empty.`);
    if (value === WITHHELD_KEY) warnings.push(`skill "${id}" uses ${placeholder}, an agent's key, which is withheld.`);
    return value ?? '';
  });
}

type Target = 'backstory' | 'task';

interface InjectedSkills {
  /** The skills that have at least some text in the prompt. */
  skills: Skill[];
  /** The skills that were truncated or did not fit, and whose whole body `read_skill` returns. */
  truncated: Skill[];
}

/** Adds each skill's body to the buffer of each of its targets, in the listed order, as far as it fits. */
export function injectSkillBodies(
  { catalog, env, step: { work } }: PromptInput,
  attached: readonly AttachedSkill[],
  buffers: Record<Target, SkillTextBuffer>,
  report: PromptReport,
): InjectedSkills {
  const injected: InjectedSkills = { skills: [], truncated: [] };
  // The rest of a truncated YAML entry stays readable, unless the user set the cap or the workflow uses
  // agentic-orchestration's prompt format.
  const isImported = work.kind === 'agent' && work.dependencyOutputs === 'Previous';
  const isDefaultCap = (limit: string): boolean =>
    limit.startsWith(SKILL_CHARS.name) && getFirstEnv(env, SKILL_CHARS.name) === undefined;
  for (const { skill, why } of attached) {
    const staysReadable = (limit: string): boolean =>
      skill.format === 'SKILL.md' || (!isImported && isDefaultCap(limit));
    const body = renderSkillBody(catalog, skill, env);
    report.warnings.push(...body.warnings);
    const source = { skill, text: body.text, staysReadable };
    const targets: Target[] = skill.inject.target === 'both' ? ['backstory', 'task'] : [skill.inject.target];
    const placed = targets.map((target) => {
      const { state, chars, isReadable } = injectBody(source, buffers[target], target, report);
      if (isReadable && !injected.truncated.includes(skill)) injected.truncated.push(skill);
      const where = skill.inject.target === 'task' ? '' : `; in the ${target}`;
      const shown = state === 'whole' && body.isCut ? 'cut' : state;
      report.loaded.push({ skill: skill.id, why: why + where, chars, state: shown });
      return state;
    });
    if (placed.includes('whole') || placed.includes('cut')) injected.skills.push(skill);
  }
  return injected;
}

function injectBody(
  { skill, text, staysReadable }: { skill: Skill; text: string; staysReadable: (limit: string) => boolean },
  buffer: SkillTextBuffer,
  target: Target,
  { warnings, access }: PromptReport,
): Pick<LoadedSkillText, 'state' | 'chars'> & { isReadable?: boolean } {
  const chars = countCodePoints(text);
  if (chars === 0) {
    warnings.push(`skill "${skill.id}" is left out: its body is empty.`);
    return { state: 'left out', chars };
  }
  const heading = `${skill.inject.heading}\n\n`;
  const limit = buffer.findExceededLimit(heading + text);
  if (limit === undefined) {
    buffer.add(heading + text);
    return { state: 'whole', chars };
  }

  const isReadable = staysReadable(limit);
  const rest = isReadable ? ` The model can read all of it ${access.howToLoad}.` : '';
  const start = buffer.truncateToFit(heading + text);
  const kept = countCodePoints(start) - countCodePoints(heading);
  if (kept <= '…'.length) {
    warnings.push(`skill "${skill.id}" is left out of the ${target}: ${limit} leaves no room for it.${rest}`);
    return isReadable ? { state: 'named', chars, isReadable } : { state: 'left out', chars: 0 };
  }
  buffer.add(start);
  const sizes = `from ${formatCount(chars, 'character')} to ${formatCount(kept, 'character')}`;
  warnings.push(`skill "${skill.id}" is cut in the ${target} ${sizes} by ${limit}.${rest}`);
  return { state: 'cut', chars: kept, isReadable };
}

/** Keeps ten skills plus the tool definition under 1,500 tokens. A shorter list gets the budget of ten. */
const TOKENS_PER_SKILL = 135;

/** Lists every skill on demand, and charges the list to `budget`. To fit, the longest descriptions are truncated. */
export function formatOnDemandSection(skills: readonly Skill[], budget: TokenBudget, report: PromptReport): string {
  if (skills.length === 0) return '';
  const entries = skills.map((skill) => ({
    id: skill.id,
    name: report.access.formatListName(skill),
    whole: skill.description.trim().replaceAll(/\s+/g, ' '),
  }));
  const allowance = TOKENS_PER_SKILL * Math.max(10, skills.length);
  const names = estimateTokens(entries.map(({ name }) => `- ${name}: \n`).join(''));
  const costs = entries.map(({ whole }) => estimateTokens(whole));
  const cap = computeFairShare(costs, Math.min(allowance, budget.tokens) - names);

  const cut: string[] = [];
  const lines = entries.map(({ id, name, whole }) => {
    const fits = estimateTokens(whole) <= cap;
    const shown = fits ? whole : truncate(whole, Math.max(1, countCodePointsWithin(whole, cap - 1)));
    if (shown !== whole) cut.push(`"${id}"`);
    const why = shown === whole ? 'on demand' : 'on demand; its description is cut';
    report.loaded.push({ skill: id, why, chars: countCodePoints(shown), state: 'listed' });
    return shown ? `- ${name}: ${shown}` : `- ${name}`;
  });
  if (cut.length > 0) {
    const limit = budget.tokens < allowance ? budget.limit : formatCount(allowance, 'token');
    report.warnings.push(`to keep the skills on demand within ${limit}, descriptions are cut for ${cut.join(', ')}.`);
  }
  const section = `## Skills on demand\nWhere one of these fits the task, first load it ${report.access.howToLoad}.\n${lines.join('\n')}`;
  budget.tokens -= estimateTokens(section);
  return section;
}
