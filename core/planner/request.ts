import { complexities } from '../api/step.ts';
import type { CatalogAgent, CatalogEntry } from '../catalog/catalog.ts';
import { closedObjectSchema, type UnknownRecord } from '../parse/json.ts';
import { createSkillTokenBudget } from '../prompt/budget.ts';
import { formatPersona } from '../prompt/sections.ts';
import { countCodePoints, estimateTokens } from '../prompt/tokens.ts';
import type { FingerprintStats } from '../run/assignment.ts';
import type { Prompt } from '../run/transcript.ts';
import { formatCount, truncate } from '../text.ts';
import { planStepKinds } from './draft.ts';
import type { PlannerOffer, PlanningContext } from './offer.ts';
import { SPRINT_RANGE } from './sprints.ts';

const INSTRUCTIONS = `You are the planner for a team of agents. Turn the user's goal into a plan. Do not do the work yourself.

Answer with one JSON object and nothing else:
{"plan_summary": "...", "complexity": "simple", "steps": [{"id": "...", "kind": "build", "depends_on": [], "agent_provider_id": null, "skill_ids": [], "complexity": "simple", "description": "...", "expected_output": "..."}]}

- The first complexity is that of the whole goal. A simple or medium goal gets as few steps as it needs, and no gate. One step is often enough.
- A complex goal begins with a step of kind plan, is built in ${SPRINT_RANGE.min} to ${SPRINT_RANGE.max} sprints, and ends with a step of kind review. A sprint is a few steps of kind build, and then one of kind gate that depends on them. The next sprint depends on that gate, and on whatever else it must see.
- kind: plan designs and builds nothing. build does any work. gate checks its sprint and answers pass or fail, so say in its description what must hold; a failed gate stops the work. review judges the finished whole, and gives the result with its findings.
- id: a short name that no other step has, in lower-case letters, digits and hyphens.
- depends_on: the ids of the steps whose output this step needs. Steps that do not depend on each other run at the same time, so branch wherever the work is independent.
- The last step's output is the result. Where the plan branches, end with a step that joins the branches.
- description: an agent sees only the goal, its own description and the outputs of its direct dependencies. Write four parts. "Goal:" what this step must achieve. "Context:" what it needs to know. "Constraints:" what it must and must not do. "Done when:" how to tell that it is finished.
- expected_output: the form of the step's answer.
- agent_provider_id: null for the default agent. Name another listed agent only where it is clearly better suited.
- skill_ids: the listed skills whose instructions this step needs, or []. The agent is given their full text, so do not restate it.
- complexity: simple for one small change or answer, medium for a few related ones, complex for design across many parts.
- Use only the ids that are listed, and no other fields.`;

/** These fields are requested only if the offer has entries for them. */
const TOOL_FIELDS = [
  {
    kind: 'mcpServers',
    field: 'mcp_provider_ids',
    title: 'MCP servers',
    rule: 'the listed MCP servers whose tools this step must call, or [].',
  },
  {
    kind: 'tools',
    field: 'tool_ids',
    title: 'Tools',
    rule: "the listed tools that this step needs, all of them, or [] for the workflow's defaults.",
  },
] as const;

const MAX_TEXT_CHARS = 500;
const MAX_SKILL_SETS = 8;

interface PlanRequest {
  prompt: Prompt;
  jsonSchema: Record<string, unknown>;
  warnings: string[];
}

/** Builds the planner's prompt. It includes the entries' descriptions, and never a skill's body. */
export function buildPlanRequest(
  planning: PlanningContext,
  offer: PlannerOffer,
  trackRecord: readonly FingerprintStats[] = [],
): PlanRequest {
  const toolFields = TOOL_FIELDS.filter(({ kind }) => offer[kind].length > 0);
  const rules = toolFields.map(({ field, rule }) => `\n- Each step also has ${field}: ${rule}`).join('');
  const lists = toolFields.map(({ title, kind }) => formatSection(title, offer[kind].map(formatEntry)));
  const system = [INSTRUCTIONS + rules, formatPersona(planning.planner, planning.inputs)].filter(Boolean).join('\n\n');
  const agentLines = offer.agents.map((agent) => formatAgent(agent, planning.defaultAgent));
  const agents = formatSection('Agents', agentLines);
  const goal = `## Goal\n\n${planning.goal}`;

  const otherTexts = [system, agents, ...lists, ...formatTrackRecord(trackRecord, offer), goal];
  const share = createSkillTokenBudget(planning.planner, otherTexts);
  let tokens = 0;
  const skills = offer.skills.filter((skill) => (tokens += estimateTokens(formatEntry(skill))) <= share.tokens);
  const leftOut = offer.skills.slice(skills.length).map(({ id }) => id);
  const record = formatTrackRecord(trackRecord, { ...offer, skills });
  const reasons = new Map(offer.matches.map(({ id, why }) => [id, why]));
  const sections = [agents, formatSection('Skills, likeliest first', skills.map(formatEntry)), ...lists, ...record];
  const omitted = `${formatCount(leftOut.length, 'skill')}: ${leftOut.join(', ')}`;
  return {
    prompt: {
      system,
      user: [...sections, goal].join('\n\n'),
      loaded: skills.map((skill) => ({
        skill: skill.id,
        why: reasons.get(skill.id) ?? 'there was room on the shortlist',
        chars: countCodePoints(formatEntry(skill)),
        state: 'listed',
      })),
    },
    jsonSchema: buildPlanJsonSchema({ ...offer, skills }),
    warnings: leftOut.length > 0 ? [`To fit ${share.limit}, the planner was not shown ${omitted}.`] : [],
  };
}

function formatSection(title: string, lines: readonly string[]): string {
  return `## ${title}\n\n${lines.join('\n') || 'None.'}`;
}

/** Lists only sets whose entries are all in the offer, so that the planner sees no id that it can't use. */
function formatTrackRecord(trackRecord: readonly FingerprintStats[], offer: PlannerOffer): string[] {
  const areIn = (ids: readonly string[], entries: readonly CatalogEntry[]): boolean =>
    ids.every((id) => entries.some((entry) => entry.id === id));
  const lines = trackRecord
    .filter(({ skills, mcpProviders }) => areIn(skills, offer.skills) && areIn(mcpProviders, offer.mcpServers))
    .slice(0, MAX_SKILL_SETS)
    .map(({ fingerprint, skills, mcpProviders, steps, succeeded, retries }) => {
      const servers = mcpProviders.length > 0 ? ` with the MCP servers ${mcpProviders.join(', ')}` : '';
      const tally = `${succeeded} of ${formatCount(steps, 'step')} succeeded; retries: ${retries}`;
      return `- ${skills.join(', ')}${servers} (fingerprint ${fingerprint}): ${tally}`;
    });
  const advice = 'In recent runs, best first. Prefer such a set for a step that it suits, and for no other.\n';
  return lines.length > 0 ? [formatSection('Sets of skills that did well', [advice, ...lines])] : [];
}

/** Each entry takes one line, so that its text can't pose as another entry or as the goal. */
function formatLine(name: string, texts: Record<string, string | undefined>): string {
  const parts = Object.entries(texts).flatMap(([label, text]) =>
    text?.trim() ? [label + truncate(text.trim().replaceAll(/\s+/g, ' '), MAX_TEXT_CHARS)] : [],
  );
  return parts.length > 0 ? `- ${name}: ${parts.join(' | ')}` : `- ${name}`;
}

function formatEntry({ id, summary, description, capabilities, goodFor, plannerHint }: CatalogEntry): string {
  const about = summary ?? description;
  return formatLine(id, { '': about, 'Can: ': capabilities, 'Good for: ': goodFor, 'Hint: ': plannerHint });
}

function formatAgent({ id, role, goal, plannerHint }: CatalogAgent, defaultAgent: string): string {
  const name = id === defaultAgent ? `${id} (the default)` : id;
  return formatLine(name, { '': role, 'Aim: ': goal, 'Hint: ': plannerHint });
}

/** Uses only what OpenAI's strict mode, Anthropic and llama-server all accept: closed objects, all fields required. */
function buildPlanJsonSchema(offer: PlannerOffer): UnknownRecord {
  const idList = (entries: CatalogEntry[]): UnknownRecord => ({ type: 'array', items: idEnum(entries) });
  const toolFields = TOOL_FIELDS.filter(({ kind }) => offer[kind].length > 0);
  const text = { type: 'string' };
  const complexity = { type: 'string', enum: complexities };
  const step = closedObjectSchema({
    id: text,
    kind: { type: 'string', enum: planStepKinds },
    depends_on: { type: 'array', items: text },
    agent_provider_id: { anyOf: [idEnum(offer.agents), { type: 'null' }] },
    skill_ids: idList(offer.skills),
    ...Object.fromEntries(toolFields.map(({ field, kind }) => [field, idList(offer[kind])])),
    complexity,
    description: text,
    expected_output: text,
  });
  return closedObjectSchema({ plan_summary: text, complexity, steps: { type: 'array', items: step, minItems: 1 } });
}

/** Servers reject an empty enum, and some reject values that need JSON escapes. The plan is validated either way. */
function idEnum(entries: readonly { id: string }[]): UnknownRecord {
  const ids = entries.map(({ id }) => id);
  const isPlain = ids.length > 0 && ids.every((id) => JSON.stringify(id) === `"${id}"`);
  return isPlain ? { type: 'string', enum: ids } : { type: 'string' };
}
