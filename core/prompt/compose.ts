import type { Catalog, Skill } from '../catalog/catalog.ts';
import { count } from '../input/text.ts';
import type { Prompt } from '../run/transcript.ts';
import { describeAgent } from './agent.ts';
import { chooseSkills } from './choose.ts';
import { resourcesOf } from './files.ts';
import { injectBodies } from './inject.ts';
import { type PromptInput, type Report, taskOf } from './input.ts';
import { itemSection } from './item.ts';
import { listFiles } from './listing.ts';
import { onDemandSection } from './on-demand.ts';
import { outputSections } from './outputs.ts';
import { notesSection } from './people.ts';
import { type Reading, readingOf } from './reading.ts';
import { keyOf, loadResources, pointerBlock, type Resource, resourcesFor } from './resources.ts';
import { Room, windowShare } from './room.ts';
import { readNumber, SKILL_CHARS } from './settings.ts';
import { situationOf } from './situation.ts';
import { termSections } from './terms.ts';
import { estimateTokens } from './tokens.ts';

export { GatedSkillError } from './choose.ts';
export type { PromptInput } from './input.ts';

export interface Composed {
  prompt: Prompt;
  /** The skills whose text is in the prompt. */
  skills: Skill[];
  /** What `read_skill` may open. Where it is empty, the tool is not offered. */
  readable: Skill[];
  /** The dependencies whose outputs had no room, and which `read_output` opens. */
  handedOff: string[];
  warnings: string[];
}

/** A step's first prompt. Throws GatedSkillError where a skill that a person named is gated off. */
export function composePrompt(input: PromptInput): Composed {
  const { catalog } = input;
  const task = taskOf(input);
  const reading = readingOf(task.agent);
  const report: Report = { loaded: [], warnings: [], reading };
  const situation = situationOf(input, task);
  const { attached, onDemand } = chooseSkills(input, task.work, report);

  const persona = describeAgent(task.agent, input.inputs);
  const item = itemSection(input, task, report.warnings);
  const all = attached.map(({ skill }) => skill);
  const withFiles = all.filter((skill) => resourcesOf(catalog, skill).length > 0);
  const terms = [notesSection(input.replies ?? []), ...termSections(input, task, withFiles)];
  const fixed = [persona, task.description, item, ...terms];
  const { sections: outputs, handedOff } = outputSections(input, task, fixed, report.warnings);
  const share = windowShare(task.agent, [...fixed, ...outputs]);
  const cap = readNumber(SKILL_CHARS, input.env, report.warnings);
  const rooms = { backstory: new Room(cap, share), task: new Room(cap, share) };

  // Room goes to what was asked for most plainly: bodies, then the list, then resources.
  const { skills, unfinished } = injectBodies(input, attached, rooms, report);
  const list = onDemandSection(onDemand, share, report);
  const resources = resourcesFor(catalog, all, situation);
  const pointers = pointerBlock(reading, [
    ...unfinished.map((skill) => `- ${reading.wholeBody(skill)}`),
    ...loadResources(catalog, resources, rooms.task, report),
    ...all.flatMap((skill) => otherFiles(catalog, skill, resources, reading)),
  ]);
  const taskSkills = attachedSection([...rooms.task.blocks, pointers]);

  // agentic-orchestration fixes the order for its workflows and its entries. Elsewhere the stable text leads.
  const skillsLead =
    task.work.dependencyOutputs === 'Whole' &&
    taskSkills !== '' &&
    all.every(({ format, inject }) => format === 'SKILL.md' || inject.target === 'backstory');
  const opening = skillsLead ? [taskSkills, `## Task\n${task.description}`] : [task.description, taskSkills];
  const prompt: Prompt = {
    system: joinSections([persona, attachedSection(rooms.backstory.blocks), list]),
    user: joinSections([...opening, item, ...outputs, ...terms]),
    complexity: situation.complexity,
    loaded: report.loaded,
    ...(input.replies?.length ? { replies: input.replies.length } : {}),
    ...(input.contextWindow !== undefined && { window: input.contextWindow }),
  };

  const { contextWindow } = task.agent;
  const tokens = contextWindow === undefined ? 0 : estimateTokens(prompt.system + prompt.user);
  if (tokens > (contextWindow ?? 0)) {
    report.warnings.push(`the prompt has about ${count(tokens, 'token')}, more than ${share.limit}.`);
  }
  const readable = all.filter((skill) => unfinished.includes(skill) || withFiles.includes(skill));
  return { prompt, skills, readable: [...readable, ...onDemand], handedOff, warnings: [...new Set(report.warnings)] };
}

export function joinSections(sections: readonly string[]): string {
  return sections.filter(Boolean).join('\n\n---\n');
}

function attachedSection(blocks: readonly string[]): string {
  const text = blocks.filter(Boolean).join('\n\n');
  return text && `## Attached skills\n${text}`;
}

const LIST_CHARS = 600;

/** A line for the skill's files that are neither loaded nor named yet. `_shared/` is large, and is only mentioned. */
function otherFiles(catalog: Catalog, skill: Skill, resources: readonly Resource[], reading: Reading): string[] {
  const known = new Set(resources.map(keyOf));
  const others = resourcesOf(catalog, skill).filter((file) => !known.has(keyOf({ skill, file })));
  const isShared = (path: string): boolean => path.startsWith(`${skill.sharedFolder ?? ''}/`);
  const own = others.filter(({ path }) => !isShared(path)).map(({ name }) => name);
  const shared = others.length - own.length;
  const folders = [...listFiles(own, LIST_CHARS), ...(shared > 0 ? [`_shared/: ${count(shared, 'file')}`] : [])];
  return folders.length > 0 ? [`- Read if needed, from ${reading.home(skill)}: ${folders.join('; ')}`] : [];
}
