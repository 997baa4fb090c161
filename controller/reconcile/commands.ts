import type { Driver } from '../driver/driver.ts';
import { Collection } from '../kubernetes/collection.ts';
import { keyOf, kinds } from '../kubernetes/objects.ts';
import type { CommandObject } from '../kubernetes/objects.ts';
import type { Term } from './term.ts';

export const workflowKeyOf = ({ metadata, spec }: CommandObject): string =>
  keyOf({ namespace: metadata.namespace, name: spec.workflow });

/** The commands for a Workflow's name that have no answer yet, oldest first. */
export function unanswered({ mirrors }: Term, key: string): CommandObject[] {
  const commands = mirrors.commands.in(key).filter(({ status }) => !status);
  return commands.sort((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp));
}

export interface Judged {
  command: CommandObject;
  refusal: string | undefined;
}

export function commit(driver: Driver, commands: CommandObject[]): Promise<Judged[]> {
  return Promise.all(
    commands.map(async (command) => {
      const { action, step, note, budget, by } = command.spec;
      return { command, refusal: await driver.command({ id: command.metadata.uid, action, step, note, budget, by }) };
    }),
  );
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
