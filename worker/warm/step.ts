import type { Catalog } from '../../core/catalog/catalog.ts';
import { agentLayer } from '../../core/catalog/layers.ts';
import { systemClock } from '../../core/clock.ts';
import type { Environment } from '../../core/environment.ts';
import { assignmentSchema, type Assignment } from '../../core/run/assignment.ts';
import { ControllerMessage, WorkerMessage, type Report } from '../../proto/generated/skillwave/v1/worker.ts';
import { perform } from '../perform.ts';
import { Task } from '../session/task.ts';

const MINUTE_MS = 60_000;

const rehearsal: Assignment = {
  run: 'rehearsal',
  attempt: 1,
  inputs: {},
  dependencies: [{ id: 'before', output: 'Done.' }],
  checkpoints: [],
  failures: [],
  step: {
    spec: { id: 'rehearsal', catalog: '', agent: 'echo', skills: [], skillsOnDemand: [], mcpProviders: [], tools: [] },
    work: {
      kind: 'agent',
      description: 'Say ok.',
      acceptance: [],
      maxTurns: 1,
      dependencyOutputs: 'Whole',
      routed: [],
    },
    dependsOn: ['before'],
    wave: 2,
    retries: 0,
    timeoutMs: MINUTE_MS,
    startTimeoutMs: MINUTE_MS,
    stallTimeoutMs: MINUTE_MS,
  },
};

/** Takes a step of the agent that needs no model from its assignment to its last report, which goes nowhere. */
export async function rehearseStep(real: Catalog, env: Environment, signal: AbortSignal): Promise<Report | undefined> {
  const catalog = { ...real, agents: agentLayer([{ id: 'echo', type: 'echo' }]).agents };
  const json = JSON.stringify(rehearsal);
  ControllerMessage.decode(
    ControllerMessage.encode({ message: { $case: 'assignment', value: { json, blobs: [] } } }).finish(),
  );
  const assignment = assignmentSchema.parse(JSON.parse(json));
  const task = new Task({ assignment, env, clock: systemClock, isSuspended: () => signal.aborted, progress() {} });
  let last: Report | undefined;
  task.outbox.useStream((report) => {
    last = report;
    WorkerMessage.encode({ message: { $case: 'report', value: report } }).finish();
    queueMicrotask(() => task.outbox.acknowledge(report.sequence));
  });
  await task.run((attempt) => perform(attempt, () => catalog));
  return last;
}
