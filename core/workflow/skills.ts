import picomatch from 'picomatch';
import { qualifiedId, skillNamed } from '../catalog/catalog.ts';
import type { Skill } from '../catalog/catalog.ts';
import { describeMissing } from '../catalog/rooted-paths.ts';
import { count, truncate } from '../input/text.ts';
import { buildingRouter } from '../routing/router.ts';
import type { Router } from '../routing/router.ts';
import type { Sliced } from '../slices.ts';
import type { Inheriting } from './graph.ts';
import { findSkill, hasItsFiles, itemOf, lackedFiles } from './lookup.ts';
import type { Lookup, Mention } from './lookup.ts';
import type { StepFields } from './manifest.ts';
import { fillInputs } from './placeholders.ts';
import type { AgentWork } from './step.ts';

/** A longer list costs every turn tokens, and models choose from it less well. */
const ON_DEMAND_LIMIT = 20;

/** The start of an input says what it is about. The whole of a diff or a log would drown the task's own words. */
const ROUTED_INPUT_CHARS = 2000;

export interface StepSkills {
  skills: string[];
  skillsOnDemand: string[];
  routed: AgentWork['routed'];
}

/** What one `skillsOnDemand` list stands for. */
interface Offer {
  named: Set<string>;
  all: Skill[];
  router?: Router;
}

/** A glob becomes a regular expression, which tries every way through its choices for each skill. */
function isSimpleGlob(pattern: string): boolean {
  return pattern.length <= 128 && !pattern.includes('(') && (pattern.match(/\*+|\{/g) ?? []).length <= 4;
}

/** Turns steps' skill fields into ids. Indexes and globs are worked out once, however many steps share them. */
export class SkillChooser {
  readonly #lookup: Lookup;
  readonly #inputs: Record<string, string>;
  readonly #offers = new Map<string, Offer>();
  readonly #warned = new Set<string>();
  #router: Router | undefined;

  constructor(lookup: Lookup, inputs: Readonly<Record<string, string>> = {}) {
    this.#lookup = { ...lookup, findings: lookup.skillFindings ?? lookup.findings };
    this.#inputs = Object.fromEntries(
      Object.entries(inputs).map(([name, text]) => [name, truncate(text, ROUTED_INPUT_CHARS)]),
    );
  }

  *choose(step: Inheriting): Sliced<StepSkills> {
    const task = fillInputs(step.description ?? '', this.#inputs);
    const routed = step.skills === 'auto' ? yield* this.#route(step, task) : [];
    const skills =
      step.skills === 'auto'
        ? routed.map(({ id }) => id)
        : this.named(step.skills, step.origin('skills'), step.missingSkills);
    const skillsOnDemand = yield* this.#onDemand(step, task, new Set(skills));
    this.#warnAbout(skills, step, 'skills');
    this.#warnAbout(skillsOnDemand, step, 'skillsOnDemand');
    return { skills, skillsOnDemand, routed };
  }

  /** Says once which definition a skill's id stands for, and which files the skill will lack. */
  #warnAbout(ids: readonly string[], step: Inheriting, list: 'skills' | 'skillsOnDemand'): void {
    const { catalog, findings } = this.#lookup;
    for (const skill of ids.flatMap((id) => catalog.skills.get(id) ?? [])) {
      const { id, duplicates, missingPaths } = skill;
      const isQualified = (): boolean => qualifiedId(skill) !== id && Boolean(step[list]?.includes(qualifiedId(skill)));
      const messages = [duplicates && !isQualified() && duplicates, missingPaths && describeMissing(id, missingPaths)];
      for (const message of messages) {
        if (!message || this.#warned.has(message)) continue;
        this.#warned.add(message);
        findings.warn(step.origin(list).field, message);
      }
    }
  }

  named(ids: readonly string[] | undefined, mention: Mention, missing: StepFields['missingSkills']): string[] {
    const { catalog, findings } = this.#lookup;
    const found = (ids ?? []).flatMap((id, index) => {
      const at = itemOf(mention, index);
      if (missing !== 'Warn' || skillNamed(catalog, id)) return findSkill(id, at, this.#lookup)?.id ?? [];
      const mend = 'To have it, add its folder to the catalog.';
      findings.warn(at.field, `${at.owner} runs without the skill "${id}", which the catalog lacks. ${mend}`);
      return [];
    });
    return [...new Set(found)];
  }

  offer(patterns: readonly string[], mention: Mention): Offer {
    const key = JSON.stringify(patterns);
    const known = this.#offers.get(key);
    if (known) return known;
    const all = new Set(patterns.flatMap((pattern, index) => this.#matching(pattern, itemOf(mention, index))));
    const named = new Set(patterns.flatMap((pattern) => skillNamed(this.#lookup.catalog, pattern)?.id ?? []));
    const offer = { named, all: [...all] };
    this.#offers.set(key, offer);
    return offer;
  }

  *#route(step: Inheriting, task: string): Sliced<AgentWork['routed']> {
    const { catalog, findings } = this.#lookup;
    this.#router ??= yield* buildingRouter(catalog);
    const routed = this.#router.choose(task).map(({ id, why }) => ({ id, why }));
    if (routed.length === 0) {
      findings.warn(step.origin('skills').field, `no skill fits step "${step.id}", so "skills: auto" gives it none.`);
    }
    return routed;
  }

  #matching(pattern: string, mention: Mention): Skill[] {
    const { catalog, findings } = this.#lookup;
    const warn = (message: string): void => findings.warn(mention.field, message);
    if (catalog.skills.has(pattern) || !picomatch.scan(pattern).isGlob) {
      const skill = findSkill(pattern, mention, this.#lookup);
      if (skill?.modelInvocable === false) {
        warn(`the skill "${pattern}" has disable-model-invocation, so it is not offered. Name it under skills.`);
      }
      return skill?.modelInvocable ? [skill] : [];
    }
    if (!isSimpleGlob(pattern)) {
      const limit = 'the limit for a glob is 128 characters, with four of * and {, and no parentheses';
      findings.error(
        mention.field,
        `"${truncate(pattern, 40)}" in skillsOnDemand is too complex: ${limit}. Give several.`,
      );
      return [];
    }
    const matches = picomatch(pattern, { dot: true, bash: true });
    const matched = [...catalog.skills.values()].filter(
      (skill) => skill.modelInvocable && (matches(skill.id) || (pattern.includes(':') && matches(qualifiedId(skill)))),
    );
    if (matched.length === 0) warn(`"${pattern}" in skillsOnDemand matches no skill that a model may load.`);
    for (const skill of matched.filter((each) => !hasItsFiles(each))) {
      warn(`the skill "${skill.id}" is gated off, so it is not offered: ${lackedFiles(skill)}.`);
    }
    return matched.filter(hasItsFiles);
  }

  *#onDemand(step: Inheriting, task: string, injected: ReadonlySet<string>): Sliced<string[]> {
    const mention = step.origin('skillsOnDemand');
    const offer = this.offer(step.skillsOnDemand ?? [], mention);
    const ids = offer.all.map(({ id }) => id).filter((id) => !injected.has(id));
    if (ids.length <= ON_DEMAND_LIMIT) return ids;

    offer.router ??= yield* buildingRouter(this.#lookup.catalog, offer.all);
    const named = ids.filter((id) => offer.named.has(id));
    const best = offer.router.shortlist(task, ON_DEMAND_LIMIT + injected.size).filter((id) => !injected.has(id));
    const message = `step "${step.id}" has ${count(ids.length, 'skill')} on demand, and is offered the ${ON_DEMAND_LIMIT} that fit its task best.`;
    this.#lookup.findings.warn(mention.field, `${message} "skillwave render" lists them; narrow the list to choose.`);
    // What a person named goes before what a glob matched.
    return [...new Set(named.length <= ON_DEMAND_LIMIT ? [...named, ...best] : best)].slice(0, ON_DEMAND_LIMIT);
  }
}
