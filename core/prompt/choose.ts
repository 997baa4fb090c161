import type { Skill } from '../catalog/catalog.ts';
import { unmetGates } from '../catalog/gates.ts';
import type { AgentWork } from '../workflow/step.ts';
import type { PromptInput, Report } from './input.ts';

/** A skill that a person named can't be used. Running without it would be another task than the one asked for. */
export class GatedSkillError extends Error {
  constructor(step: string, skill: string, lacks: readonly string[]) {
    super(
      `step "${step}" names the skill "${skill}", which is gated off: it lacks ${lacks.join(' and ')}. ` +
        "Supply what it lacks, or take the skill out of the step's skills.",
    );
    this.name = 'GatedSkillError';
  }
}

export interface Attached {
  skill: Skill;
  why: string;
}

/** The step's skills that can be used here, each once, in their listed order. */
export function chooseSkills(
  { step: { spec }, catalog, env }: PromptInput,
  work: AgentWork,
  report: Report,
): { attached: Attached[]; onDemand: Skill[] } {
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
  const gatedOff = (lacks: string[]): string => `it is gated off, as it lacks ${lacks.join(' and ')}`;

  const named = new Set(spec.skills);
  const attached = [...named].map(find).flatMap((skill): Attached[] => {
    const routed = work.routed.find(({ id }) => id === skill.id);
    const lacks = unmetGates(skill, env);
    if (lacks.length === 0) return [{ skill, why: routed?.why ?? 'named by the step' }];
    if (routed) return leaveOut(skill, gatedOff(lacks));
    throw new GatedSkillError(spec.id, skill.id, lacks);
  });

  const others = [...new Set(spec.skillsOnDemand)].filter((id) => !named.has(id));
  const onDemand = others.map(find).flatMap((skill) => {
    const lacks = unmetGates(skill, env);
    if (lacks.length > 0) return leaveOut(skill, gatedOff(lacks));
    return skill.modelInvocable ? [skill] : leaveOut(skill, 'disable-model-invocation keeps it from skillsOnDemand');
  });
  return { attached, onDemand };
}
