import type { Findings } from './findings.ts';
import type { Inheriting } from './graph.ts';
import type { StepFields } from './manifest.ts';

/** What does a step's work. */
export type Doer = 'model' | 'coding agent' | 'script';

type Field = keyof StepFields;

/** The fields that mean nothing to each. */
const FOREIGN: Record<Doer, readonly Field[]> = {
  model: ['run'],
  'coding agent': ['run', 'tools', 'mcpProviders', 'maxTurns'],
  script: [
    'agent',
    'description',
    'expectedOutput',
    'skillsOnDemand',
    'mcpProviders',
    'tools',
    'acceptance',
    'complexity',
    'maxTurns',
    'dependencyOutputs',
  ],
};

export function isOwn(step: Inheriting, name: Field): boolean {
  return step[name] !== undefined && step.origin(name).field[0] !== 'defaults';
}

/** A step's own fields say whether it is a script. Only where they don't is that left to the defaults. */
export function isScript(step: Inheriting, findings: Findings): boolean {
  if (step.run === undefined) return false;
  if (isOwn(step, 'run')) return true;
  if (isOwn(step, 'description') || isOwn(step, 'agent')) return false;
  if (step.description !== undefined) {
    const message = `step "${step.id}" inherits both run and description. Give it one of its own.`;
    findings.error(step.origin('id').field, message);
  }
  return true;
}

/** The step without the fields that are for another doer. A default is passed over; the step's own is reported. */
export function narrow(step: Inheriting, doer: Doer, findings: Findings): Inheriting {
  // A script may name skills, to have their files on disk. The default ones are meant for prompts.
  const hasOwnSkills = isOwn(step, 'skills') && step.skills !== 'auto';
  const foreign: Field[] = [...FOREIGN[doer], ...(doer === 'script' && !hasOwnSkills ? (['skills'] as const) : [])];
  const narrowed = { ...step };
  for (const name of foreign) {
    const value = step[name];
    narrowed[name] = undefined;
    if (!isOwn(step, name) || (Array.isArray(value) && value.length === 0)) continue;
    const { field, owner } = step.origin(name);
    if (name === 'agent')
      findings.error(field, `${owner} has both run and agent. Keep one; to check an agent's work, use verify.`, 'key');
    else findings.warn(field, `${name} has no effect on ${owner}, which is done by a ${doer}. Remove it.`, 'key');
  }
  return narrowed;
}
