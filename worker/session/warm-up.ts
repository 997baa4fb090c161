import { once } from 'node:events';
import { closeSync, openSync, readdirSync, readFileSync, readSync } from 'node:fs';
import { Agent as HttpAgent, createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { createAgentLayer } from '../../core/catalog/layers.ts';
import { systemClock } from '../../core/clock.ts';
import { sha256Hex } from '../../core/digest.ts';
import { getFirstEnv, type Environment } from '../../core/environment.ts';
import type { PreparedAssignment } from '../../core/run/assignment.ts';
import { fromAssignmentMessage, toAssignmentMessage } from '../../proto/assignment.ts';
import type { Report } from '../../proto/generated/skillwave/v1/worker.ts';
import { WORK_METHOD } from '../../proto/transport.ts';
import { openMountedCatalog } from '../context/step-context.ts';
import type { StreamedReply } from '../models/model.ts';
import { loadModelApi } from '../models/open.ts';
import { resolveEndpoint, type ModelEndpoint } from '../models/providers.ts';
import { executeStep } from '../steps/execute.ts';
import { loadAssignment } from './assignment.ts';
import { AttemptRunner } from './attempt-runner.ts';

const MINUTE_MS = 60_000;

/** The first bytes of a catalog snapshot's root part. */
const ROOT_PART_PREFIX = Buffer.from('{"format":');

/**
 * Runs a step's code once while the worker is idle, because most of a first step's time goes to compiling. Nothing
 * leaves the process. It stops between stages once `signal` aborts, which means that an assignment has arrived.
 */
export async function warmUp(env: Environment, signal: AbortSignal): Promise<void> {
  const catalog = findCatalog(env);
  if (!catalog) return;
  const endpoints = new Map(listEndpoints(catalog, env).map((endpoint) => [endpoint.api, endpoint]));
  for (const endpoint of endpoints.values()) if (!signal.aborted) await warmUpModelClient(endpoint, signal);
  if (!signal.aborted) await warmUpStep(catalog, env, signal);
}

/** Finds the mounted catalog by its root part, because a worker learns the digest only from an assignment. */
function findCatalog(env: Environment): Catalog | undefined {
  const folder = getFirstEnv(env, 'SKILLWAVE_CATALOG_DIR');
  const parts = folder ? readdirSync(folder).filter((name) => /^[\da-f]+$/.test(name)) : [];
  const root = parts.map((name) => join(folder ?? '', name)).find(isRootPart);
  return root === undefined ? undefined : openMountedCatalog(sha256Hex(readFileSync(root)), env);
}

function isRootPart(path: string): boolean {
  const [file, start] = [openSync(path, 'r'), Buffer.alloc(ROOT_PART_PREFIX.length)];
  try {
    readSync(file, start);
    return start.equals(ROOT_PART_PREFIX);
  } finally {
    closeSync(file);
  }
}

/** Skips fallbacks, which are rarely called, and invalid endpoints, which fail in the step that uses them. */
function listEndpoints({ agents }: Catalog, env: Environment): ModelEndpoint[] {
  const fallbacks = new Set([...agents.values()].map(({ fallback }) => fallback));
  return [...agents.values()].flatMap((agent) => {
    try {
      return fallbacks.has(agent.id) ? [] : resolveEndpoint(agent, env);
    } catch {
      return [];
    }
  });
}

/** The shortest complete reply in each API. */
const MINIMAL_REPLIES: Readonly<Record<ModelEndpoint['api'], object[]>> = {
  chat: [
    { choices: [{ delta: { content: 'ok' } }] },
    { choices: [{ delta: {}, finish_reason: 'stop' }], usage: { prompt_tokens: 1, completion_tokens: 1 } },
  ],
  anthropic: [
    { type: 'message_start', message: { id: 'm', role: 'assistant', usage: { input_tokens: 1 } } },
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: 'ok' } },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 1 } },
    { type: 'message_stop' },
  ],
  responses: [
    { type: 'response.created', response: { id: 'r', created_at: 1, model: 'm' } },
    { type: 'response.output_item.added', output_index: 0, item: { type: 'message', id: 'm' } },
    { type: 'response.output_text.delta', item_id: 'm', output_index: 0, delta: 'ok' },
    { type: 'response.completed', response: { usage: { input_tokens: 1, output_tokens: 1 } } },
  ],
};

/** Makes one call in the endpoint's API to an in-process server, with no key and no proxy. */
export async function warmUpModelClient(real: ModelEndpoint, signal: AbortSignal): Promise<StreamedReply> {
  const openApi = await loadModelApi(real.api);
  // The first secure context parses all root certificates.
  if (real.baseUrl.startsWith('https:')) createSecureContext();
  const stream = MINIMAL_REPLIES[real.api].map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');
  const server = createServer((request, response) => {
    request.resume();
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(stream);
  });
  const connections = new HttpAgent({ keepAlive: true });
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const api = openApi({ ...real, baseUrl, query: '', key: 'none', connections });
    const messages = [{ role: 'user', text: 'Say ok.' } as const];
    return await api({ system: 'Be brief.', messages, refused: new Set() }, { signal, onContent() {} });
  } finally {
    connections.destroy();
    server.close();
  }
}

const WARM_UP_ASSIGNMENT: PreparedAssignment = {
  run: 'warm-up',
  attempt: 1,
  inputs: {},
  dependencies: [{ id: 'before', output: { text: 'Done.' } }],
  checkpoints: [],
  failures: [],
  step: {
    spec: { id: 'warm-up', catalog: '', agent: 'echo', skills: [], skillsOnDemand: [], mcpProviders: [], tools: [] },
    work: { kind: 'agent', description: 'Say ok', acceptance: [], maxTurns: 1, dependencyOutputs: 'Whole', routed: [] },
    dependsOn: ['before'],
    wave: 2,
    retries: 0,
    timeoutMs: MINUTE_MS,
    startTimeoutMs: MINUTE_MS,
    stallTimeoutMs: MINUTE_MS,
  },
};

/** Runs a step with the echo agent, from its assignment to its last report. The reports are discarded. */
export async function warmUpStep(real: Catalog, env: Environment, signal: AbortSignal): Promise<Report | undefined> {
  const catalog = { ...real, agents: createAgentLayer([{ id: 'echo', type: 'echo' }]).agents };
  const value = toAssignmentMessage(WARM_UP_ASSIGNMENT);
  WORK_METHOD.responseDeserialize(WORK_METHOD.responseSerialize({ message: { $case: 'assignment', value } }));
  const assignment = await loadAssignment(fromAssignmentMessage(value), () => Promise.resolve(Buffer.of()));
  const isSuspended = (): boolean => signal.aborted;
  const runner = new AttemptRunner({ assignment, env, clock: systemClock, isSuspended, progress() {} });
  let last: Report | undefined;
  runner.outbox.useStream((report) => {
    last = report;
    WORK_METHOD.requestSerialize({ message: { $case: 'reportBatch', value: { reports: [report] } } });
    queueMicrotask(() => runner.outbox.acknowledge(report.sequence));
  });
  await runner.run((attempt) => executeStep(attempt, () => catalog));
  return last;
}
