// Which edits to a skill can reach a step. That follows from how far the step got to look when it last ran.
import type { Catalog, Skill } from '../catalog/catalog.ts';
import { filesOf, resourcesOf } from '../prompt/files.ts';
import type { SkillFile } from '../prompt/files.ts';
import { taskOf } from '../prompt/input.ts';
import { resourcesFor } from '../prompt/resources.ts';
import { situationOf } from '../prompt/situation.ts';
import type { StepState } from '../run/run.ts';
import type { Ingredient, Side, Subject } from './ingredient.ts';

/** Whether the model answered its first prompt at once, so that it saw nothing else. */
export function answeredAtOnce(past: StepState): boolean {
  const { attempts, turns } = past.reused ?? past;
  return past.step.work.kind === 'agent' && attempts === 1 && turns === 1;
}

export function skillIngredients(subject: Subject, side: Side, past: StepState): Ingredient[] {
  const { catalog } = side;
  const { spec } = subject.step;
  const find = (ids: readonly string[]): Skill[] => [...new Set(ids)].flatMap((id) => catalog.skills.get(id) ?? []);
  const attached = find(spec.skills);
  const onDemand = find(spec.skillsOnDemand).filter((skill) => !attached.includes(skill));
  const onDisk = mayHaveReadDisk(past);
  const opened = new Set(past.skills?.ids);
  const isPrompted = answeredAtOnce(past) && !onDisk && subject.step.work.kind === 'agent';
  const prompted = isPrompted ? promptedFiles(subject, side, attached) : undefined;
  const readable = (skill: Skill): SkillFile[] => (onDisk ? filesOf : resourcesOf)(catalog, skill);
  const ofAttached = (skill: Skill): Ingredient =>
    ingredient(skill, contentOf(skill, catalog, prompted?.(skill) ?? readable(skill)));
  const ofListed = (skill: Skill): Ingredient =>
    ingredient(skill, {
      ...((onDisk || opened.has(skill.id)) && contentOf(skill, catalog, readable(skill))),
      description: skill.description,
      'disable-model-invocation': !skill.modelInvocable,
    });
  return [...attached.map(ofAttached), ...onDemand.map(ofListed)];
}

/** In a tool container a step's skills are files, and nobody knows which of them a command has read. */
function mayHaveReadDisk(past: StepState): boolean {
  const { toolContainer, work } = past.step;
  return toolContainer !== undefined && (!answeredAtOnce(past) || ('verify' in work && work.verify !== undefined));
}

/** The files that the first prompt calls for, whether or not it has room for them. */
function promptedFiles({ step, item }: Subject, side: Side, skills: readonly Skill[]): (skill: Skill) => SkillFile[] {
  const { run, catalog } = side;
  const inputs = run.started?.inputs ?? {};
  const input = { step, item: item?.value, inputs, catalog, dependencies: [], failures: [], env: {} };
  const resources = resourcesFor(catalog, skills, situationOf(input, taskOf(input)));
  return (skill) => resources.filter((each) => each.skill === skill).map(({ file }) => file);
}

function contentOf(skill: Skill, catalog: Catalog, files: readonly SkillFile[]): Record<string, unknown> {
  return {
    body: skill.body.digest,
    inject: { ...skill.inject, format: skill.format },
    ...Object.fromEntries(files.map(({ name, ref }) => [`file ${name}`, [ref.digest, ref.executable === true]])),
    'list of files': resourcesOf(catalog, skill).map(({ name }) => name),
  };
}

function ingredient({ id, gates }: Skill, value: Record<string, unknown>): Ingredient {
  return { kind: 'Skill', name: id, label: `skill "${id}"`, value: { ...value, gates } };
}
