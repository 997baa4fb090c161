import { z } from 'zod';
import type { Agent } from '../../core/catalog/agent.ts';
import { fillInputs } from '../../core/parse/placeholders.ts';
import { composeSubagentPrompt } from '../../core/prompt/compose.ts';
import { resolveAgentTask, type PromptInput } from '../../core/prompt/input.ts';
import { didYouMean, truncate } from '../../core/text.ts';
import { hasFailureReason } from '../attempt/attempt.ts';
import type { StepContext } from '../context/step-context.ts';
import type { LongResults } from '../tools/long-results.ts';
import { defineTool, type Tool, type ToolOutput } from '../tools/tool.ts';
import { CONVERSATION_FAILURES, SUBAGENT_THREAD, type LoopConfig } from './loop-config.ts';
import { findAnswerConcern, runAgentLoop } from './loop.ts';
import { Thread } from './thread.ts';

const MAX_SUMMARY_CHARS = 6000;
const MAX_FILES_SHOWN = 50;

/** What a subagent shares with its step. */
export interface SubagentResources extends Pick<LoopConfig, 'tools' | 'turns' | 'workspace'> {
  input: PromptInput;
  results: LongResults;
}

export function createDelegateTool(context: StepContext, shared: SubagentResources): Tool {
  const { agent: own, inputs } = resolveAgentTask(shared.input);
  const others = (shared.input.step.spec.delegates ?? []).flatMap((id) => context.catalog.agents.get(id) ?? []);
  const listed = others.map(({ id, role, goal, plannerHint }) => {
    const texts = [role, goal, plannerHint].map((text) => text?.trim());
    const about = fillInputs(texts.filter(Boolean).join('. '), inputs);
    return `\n- ${id}${about && `: ${truncate(about.replaceAll(/\s+/g, ' '), 300)}`}`;
  });
  const agentHint = others.length > 0 ? 'One of the agents. The default is one like you' : 'Leave it out';
  return defineTool({
    name: 'delegate',
    description:
      'Gives a task to a subagent, and returns its short report. It has your tools and your files, and knows nothing ' +
      `of this conversation. Use it for a part whose details you don't need.${others.length > 0 ? ` The agents:${listed.join('')}` : ''}`,
    resumable: true,
    input: {
      task: z.string().trim().min(1).describe('All that the subagent needs to know, and what to report'),
      agent: z.string().optional().describe(agentHint),
    },
    async call({ task, agent: name }, _signal, position) {
      const agent = name ? chooseAgent(name, [...others, own], inputs) : own;
      if (typeof agent === 'string') return { text: agent, isError: true };
      const thread = new Thread(context.attempt, `${SUBAGENT_THREAD} ${position?.turn}.${position?.call}`);
      return runSubagent(context, shared, { agent, task, thread });
    },
  });
}

/** Returns the agent, or an error for the model. Also matches by role, which models often give instead of the id. */
function chooseAgent(name: string, agents: readonly Agent[], inputs: Readonly<Record<string, string>>): Agent | string {
  const isNamed = (text = ''): boolean => fillInputs(text, inputs).trim().toLowerCase() === name.trim().toLowerCase();
  const agent = agents.find(({ id }) => id === name) ?? agents.find(({ id, role }) => isNamed(id) || isNamed(role));
  if (agent?.type === 'command') return `"${agent.id}" is a coding agent, which can't be a subagent. Choose another.`;
  if (agent) return agent;
  const ids = agents.map(({ id }) => id);
  const asked = truncate(name, 100);
  return `There is no agent "${asked}" to delegate to.${didYouMean(asked, ids)} The agents are: ${ids.join(', ')}.`;
}

async function runSubagent(
  context: StepContext,
  { input, results, ...shared }: SubagentResources,
  { agent, task, thread }: { agent: Agent; task: string; thread: Thread },
): Promise<ToolOutput> {
  const { attempt, mask } = context;
  const model = await context.openAgentModel(agent.id);
  const loop: LoopConfig = { ...shared, agent, model, describeTask: () => task };
  if (!thread.hasStarted) thread.commitInBackground({ prompt: composeSubagentPrompt(input, agent, task) });
  const { pageChars } = results;
  let report: { status: string; summary: string };
  try {
    report = parseReport(await runAgentLoop(thread, loop));
    const concern = findAnswerConcern(thread, loop);
    if (concern) {
      attempt.warn(`A subagent's report is suspect, and the step's agent was told so. ${concern.message}`);
      const status = report.status === 'failed' ? 'failed' : 'partial';
      report = { status, summary: `${report.summary}\n\n[${concern.message}]` };
    }
  } catch (error) {
    if (!hasFailureReason(error, CONVERSATION_FAILURES)) throw error;
    // Only the subagent has failed. The step's agent gets the failure as a report, and can try something else.
    attempt.setHealth();
    const { id } = input.step.spec;
    attempt.warn(`A subagent of step "${id}" failed (${error.failure.reason}), and the step's agent was told so.`);
    report = { status: 'failed', summary: error.message };
  } finally {
    // Restore the page size, because the subagent's window may differ from its parent's.
    shared.tools(pageChars);
  }
  const draft = results.createBuilder(MAX_SUMMARY_CHARS);
  draft.add(mask.text(report.summary));
  const files = [...thread.files];
  const more = files.length > MAX_FILES_SHOWN ? [`…and ${files.length - MAX_FILES_SHOWN} more`] : [];
  const changedFiles = [...files.slice(0, MAX_FILES_SHOWN), ...more];
  const text = JSON.stringify({ agent: agent.id, status: report.status, summary: draft.finish(), changedFiles });
  return { text, isError: report.status === 'failed' };
}

const STATUS_LINE = /^[ \t*#_]*status[\s*_]*:[\s*_]*(done|partial|failed)\b(?![ \t]*[?|/])[*_.]*/gim;

/** A report that does not start with a status line, or has conflicting ones, is returned whole as `answered`. */
function parseReport(reply: string): { status: string; summary: string } {
  const answer = reply.trim();
  const lines = [...answer.matchAll(STATUS_LINE)];
  const [status, ...others] = new Set(lines.map(([, word]) => word?.toLowerCase()));
  if (lines[0]?.index !== 0 || !status || others.length > 0) return { status: 'answered', summary: answer };
  return { status, summary: answer.slice(lines[0][0].length).trim() };
}
