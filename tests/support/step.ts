import type { AgentWork, Step, StepSpec } from '../../core/api/step.ts';
import type { Agent } from '../../core/catalog/agent.ts';
import { createAgentLayer, mergeCatalogs } from '../../core/catalog/layers.ts';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { takeCatalogSnapshot } from '../../core/catalog/pack/write.ts';
import type { AttemptFailure } from '../../core/run/assignment.ts';
import { agentStep, fakeAttempt, type FakeAttempt, type FakeAttemptOptions } from './attempt.ts';
import { scriptedServer, type Script } from './model.ts';
import { listeningRunner } from './runner.ts';
import { scratch } from './scratch.ts';

export interface StepOptions extends Omit<FakeAttemptOptions, 'step'>, Partial<StepSpec & Pick<Step, 'scope'>> {
  /** The model's replies. */
  replies?: Script;
  /** Makes it a `run` step. */
  script?: string;
  work?: Partial<AgentWork>;
  writer?: Partial<Agent>;
  /** More agents on the same server. Each uses its id as its model name. */
  others?: Agent[];
  /** The catalog's files, or its folder. */
  files?: Record<string, string> | string;
  /** By `secret/key`. The step lists all of them except `skillwave-env`, whose keys become the worker's variables. */
  secrets?: Record<string, string>;
}

/** Sets up a step as in a pod: each attempt gets fresh folders and a runner behind a socket. */
export async function stepInPod(options: StepOptions) {
  const { replies = ['Done.'], script, work, writer, files = {}, secrets = {}, scope, ...rest } = options;
  const {
    skills = [],
    skillsOnDemand = [],
    tools = [],
    mcpProviders = [],
    others = [],
    reviewer,
    delegates,
    ...assignment
  } = rest;
  const { url, requests } = await scriptedServer(replies);
  const agent = writer?.type === 'command' ? writer : { baseUrl: url, ...writer };
  const folder = typeof files === 'string' ? files : scratch(files);
  const { pin, parts } = takeCatalogSnapshot(
    mergeCatalogs([
      loadCatalogFolder(folder),
      createAgentLayer([
        { id: 'writer', ...agent },
        ...others.map((other) => ({ baseUrl: url, model: other.id, ...other })),
      ]),
    ]),
    'all',
  );
  const named = new Set(Object.keys(secrets).map((path) => path.split('/')[0]!));
  named.delete('skillwave-env');
  const step: Step = {
    ...agentStep(work, { catalog: pin.digest, skills, skillsOnDemand, tools, mcpProviders, reviewer, delegates }),
    ...(script !== undefined && { work: { ...work, kind: 'script', run: script } }),
    scope,
    toolContainer: { secrets: [...named], modelShell: true },
  };
  const own = Object.entries(secrets).flatMap(([path, value]) =>
    path.startsWith('skillwave-env/') ? [[path.split('/')[1]!, value]] : [],
  );
  const env = {
    PATH: process.env.PATH,
    SKILLWAVE_CATALOG_DIR: scratch(Object.fromEntries(parts)),
    SKILLWAVE_SECRETS_DIR: scratch(secrets),
    SKILLWAVE_RUNNER: 'socket',
    ...Object.fromEntries(own),
    ...options.env,
  };

  function attemptOf(more: FakeAttemptOptions = {}) {
    const folders = { SKILLWAVE_WORK_DIR: scratch(), SKILLWAVE_PRIVATE_DIR: scratch() };
    const runner = listeningRunner(folders.SKILLWAVE_WORK_DIR);
    return Object.assign(fakeAttempt({ step, ...assignment, ...more, env: { ...env, ...folders } }), { runner });
  }

  /** The attempt that follows one that was lost or, with `failure`, one that failed. */
  function after({ assignment: earlier, checkpoints }: FakeAttempt, failure?: AttemptFailure) {
    const failures = [...earlier.failures, ...(failure ? [failure] : [])];
    return attemptOf({ attempt: earlier.attempt + 1, checkpoints: [...earlier.checkpoints, ...checkpoints], failures });
  }
  return { attemptOf, after, requests };
}

/** The attempts that follow a crash just after each checkpoint of one that ran to its end. */
export function afterEachCheckpoint(step: Awaited<ReturnType<typeof stepInPod>>, whole: FakeAttempt) {
  return whole.checkpoints.map((_, at) => {
    const checkpoints = whole.checkpoints.slice(0, at + 1);
    const callsMade = checkpoints.filter(({ messages }) => messages.some(({ role }) => role === 'assistant')).length;
    return { callsMade, start: () => step.after({ ...whole, checkpoints }) };
  });
}

export const calling = (...calls: [name: string, input: object][]) => ({
  calls: calls.map(([name, input]) => ({ name, input })),
});

const getMessages = (attempt: FakeAttempt) => attempt.checkpoints.flatMap(({ messages }) => messages);

export const getToolResults = (attempt: FakeAttempt) =>
  getMessages(attempt).flatMap((message) => (message.role === 'tool' ? message.results.map(({ text }) => text) : []));

export const getLogText = (attempt: FakeAttempt) =>
  getMessages(attempt)
    .map((message) => (message.role === 'log' ? message.text : ''))
    .join('');
