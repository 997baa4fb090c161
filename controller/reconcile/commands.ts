import type { Cause } from '../../core/run/report.ts';
import type { Driver } from '../driver/driver.ts';
import { Collection } from '../kubernetes/collection.ts';
import { keyOf, kinds } from '../kubernetes/objects.ts';
import type { CommandObject } from '../kubernetes/objects.ts';
import { done } from '../kubernetes/queue.ts';
import type { Outcome } from '../kubernetes/queue.ts';
import type { Term } from './term.ts';

export const workflowKeyOf = ({ metadata, spec }: CommandObject): string =>
  keyOf({ namespace: metadata.namespace, name: spec.workflow });

const byAge = (a: CommandObject, b: CommandObject): number =>
  a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp);

/** The commands for a Workflow's name that have no answer yet, oldest first. */
export function unanswered({ mirrors }: Term, key: string): CommandObject[] {
  return mirrors.commands
    .in(key)
    .filter(({ status }) => !status)
    .sort(byAge);
}

export interface Judged {
  command: CommandObject;
  refusal: string | undefined;
}

/** A creationTimestamp is rounded down to the second, and is from the API server's clock. */
const TIMESTAMP_MARGIN_MS = 2000;

export function commit(driver: Driver, commands: CommandObject[]): Promise<Judged[]> {
  return Promise.all(
    commands.map(async (command) => {
      const { workflow: _workflow, runUid: _runUid, ...order } = command.spec;
      const { uid, creationTimestamp } = command.metadata;
      const createdBy = Date.parse(creationTimestamp) + TIMESTAMP_MARGIN_MS;
      return { command, refusal: await driver.command({ ...order, id: uid }, createdBy) };
    }),
  );
}

/** A Pending run has no log yet, in which a command could take effect. */
export function refuseUnstarted(command: CommandObject, { message }: Cause): Judged {
  const advice =
    command.spec.action === 'Suspend' ? 'It spends nothing meanwhile. Suspend it once it runs, or cancel it. ' : '';
  return { command, refusal: `the run has not started yet. ${advice}It is Pending because ${message}` };
}

export async function answer({ api, signal }: Term, { command, refusal }: Judged): Promise<void> {
  const status = refusal === undefined ? { phase: 'Applied' } : { phase: 'Refused', message: refusal };
  await new Collection(api, kinds.commands, command.metadata.namespace).setStatus(command, status, signal);
}

/** Refuses a command whose run does not exist. The API server is asked, as the watch may not have seen the run yet. */
export async function refuseStray(term: Term, command: CommandObject): Promise<void> {
  const { workflow, runUid } = command.spec;
  const found = await new Collection(term.api, kinds.workflows, command.metadata.namespace).get(workflow, term.signal);
  if (found?.metadata.uid === runUid) return;
  await answer(term, { command, refusal: `this namespace has no Workflow "${workflow}" with the UID ${runUid}` });
}

/** Whoever made a command has this long to read its answer. */
const ANSWER_KEPT_MS = 30_000;
/** The log keeps every command that reached the run. */
const KEPT_A_RUN = 50;

/** Deletes the answered commands for a Workflow's name whose run is gone, and all but the latest of the others. */
export async function sweepCommands(
  { api, mirrors, clock, signal }: Pick<Term, 'api' | 'mirrors' | 'clock' | 'signal'>,
  key: string,
): Promise<Outcome> {
  const uid = mirrors.workflows.get(key)?.metadata.uid;
  const answered = mirrors.commands.in(key).filter(({ status }) => status);
  const own = answered.filter(({ spec }) => spec.runUid === uid).sort(byAge);
  const kept = new Set(own.slice(-KEPT_A_RUN));
  let wait = Infinity;
  for (const { metadata } of answered.filter((command) => !kept.has(command))) {
    const left = Date.parse(metadata.creationTimestamp) + ANSWER_KEPT_MS - clock.now();
    if (left > 0) wait = Math.min(wait, left);
    else await new Collection(api, kinds.commands, metadata.namespace).delete(metadata.name, signal);
  }
  return Number.isFinite(wait) ? { kind: 'later', ms: wait } : done;
}
