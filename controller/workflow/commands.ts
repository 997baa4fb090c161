import { customKinds, type RunCommandObject } from '../../core/api/crds/kinds.ts';
import type { Cause } from '../../core/run/report.ts';
import type { RunDriver } from '../../engine/driver/driver.ts';
import { objectKey } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { RECONCILE_DONE, requeueAfter, type ReconcileResult } from '../../kube/work-queue.ts';
import type { LeaderContext } from './context.ts';

export const getCommandWorkflowKey = ({ metadata, spec }: RunCommandObject): string =>
  objectKey({ namespace: metadata.namespace, name: spec.workflow });

const byAge = (a: RunCommandObject, b: RunCommandObject): number =>
  a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp);

/** Lists the commands for a Workflow name that have no status yet, oldest first. */
export function listPendingCommands({ informers }: LeaderContext, key: string): RunCommandObject[] {
  const pending = informers.commands.byIndex(key).filter(({ status }) => !status);
  return pending.sort(byAge);
}

export type RunCommandResult = { command: RunCommandObject; refusal: string | undefined };

/** A creationTimestamp is rounded down to the second, and comes from the API server's clock. */
const TIMESTAMP_MARGIN_MS = 2000;

/** Commits the commands to the run's log, and returns whether each was applied or refused. */
export function applyRunCommands(driver: RunDriver, commands: RunCommandObject[]): Promise<RunCommandResult[]> {
  return Promise.all(
    commands.map(async (command) => {
      const { workflow: _workflow, runUid: _runUid, ...request } = command.spec;
      const { uid, creationTimestamp } = command.metadata;
      const createdBy = Date.parse(creationTimestamp) + TIMESTAMP_MARGIN_MS;
      return { command, refusal: await driver.command({ ...request, id: uid }, createdBy) };
    }),
  );
}

const SUSPEND_ADVICE = 'It spends nothing meanwhile. Suspend it once it runs, or cancel it. ';

/** A Pending run has no log yet in which a command could take effect. */
export function refusePending(commands: RunCommandObject[], { message }: Cause): RunCommandResult[] {
  return commands.map((command) => {
    const advice = command.spec.action === 'Suspend' ? SUSPEND_ADVICE : '';
    return { command, refusal: `the run has not started yet. ${advice}It is Pending because ${message}` };
  });
}

export async function writeCommandStatus({ api, signal }: LeaderContext, result: RunCommandResult): Promise<void> {
  const { command, refusal } = result;
  const status = refusal === undefined ? { phase: 'Applied' } : { phase: 'Refused', message: refusal };
  await new ResourceClient(api, customKinds.commands, command.metadata.namespace).setStatus(command, status, signal);
}

/** Refuses a command whose run doesn't exist. It checks with the API server, because the informer may lag. */
export async function refuseOrphan(context: LeaderContext, command: RunCommandObject): Promise<void> {
  const { workflow, runUid } = command.spec;
  const workflows = new ResourceClient(context.api, customKinds.workflows, command.metadata.namespace);
  const found = await workflows.get(workflow, context.signal);
  if (found?.metadata.uid === runUid) return;
  const refusal = `this namespace has no Workflow "${workflow}" with the UID ${runUid}`;
  await writeCommandStatus(context, { command, refusal });
}

/** How long a command's author has to read its status. */
const STATUS_RETENTION_MS = 30_000;
/** Older commands can be deleted, because the log records every command that reached the run. */
const MAX_KEPT_PER_RUN = 50;

/** Deletes handled commands for a Workflow name: all whose run is gone, and all but the most recent of the rest. */
export async function pruneRunCommands(context: LeaderContext, key: string): Promise<ReconcileResult> {
  const { api, informers, clock, signal } = context;
  const uid = informers.workflows.get(key)?.metadata.uid;
  const handled = informers.commands.byIndex(key).filter(({ status }) => status);
  const own = handled.filter(({ spec }) => spec.runUid === uid).sort(byAge);
  const kept = new Set(own.slice(-MAX_KEPT_PER_RUN));
  let waitMs = Infinity;
  for (const { metadata } of handled.filter((command) => !kept.has(command))) {
    const remainingMs = Date.parse(metadata.creationTimestamp) + STATUS_RETENTION_MS - clock.now();
    if (remainingMs > 0) waitMs = Math.min(waitMs, remainingMs);
    else await new ResourceClient(api, customKinds.commands, metadata.namespace).delete(metadata.name, signal);
  }
  return Number.isFinite(waitMs) ? requeueAfter(waitMs) : RECONCILE_DONE;
}
