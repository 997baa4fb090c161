import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { errorAt, InputError } from '../../core/input/problem.ts';
import type { Step } from '../../core/workflow/step.ts';
import { whyShellIsNeeded, type StepGraph } from './allow-shell.ts';

/** What a person grants a run on this machine. No run stores it, so a retry is given it again. */
export interface MachineOptions {
  allowShell?: boolean;
  secrets?: string;
}

export function secretsDirOf({ secrets }: MachineOptions): string | undefined {
  if (secrets === undefined) return undefined;
  if (statSync(secrets, { throwIfNoEntry: false })?.isDirectory()) return resolve(secrets);
  throw InputError.at(
    '--secrets',
    `"${secrets}" is no folder. Give one with a folder for each Secret, and a file for each key.`,
  );
}

export function refuseOnCluster({ allowShell, secrets }: MachineOptions): void {
  if (!allowShell && secrets === undefined) return;
  const flag = allowShell ? '--allow-shell' : '--secrets';
  throw InputError.at(flag, 'is for runs on this machine. Remove it, or add --local.');
}

/** Refuses, before anything is paid for, steps that this machine may not run. */
export function checkAllowed(steps: readonly Step[], graph: StepGraph, { allowShell }: MachineOptions): void {
  const refusal = allowShell ? undefined : whyShellIsNeeded(steps, graph);
  if (refusal !== undefined) throw new InputError([errorAt({ path: '--allow-shell' }, refusal)]);
}

/** Refuses to go on without the folder of the Secrets that a step names, which would fail that step. */
export function checkSecretsGiven(steps: readonly Step[], { secrets }: MachineOptions): void {
  const needy = steps.find(({ toolContainer }) => toolContainer?.secrets.length);
  if (!needy || secrets !== undefined) return;
  const names = needy.toolContainer?.secrets.join(', ');
  throw InputError.at('--secrets', `step "${needy.spec.id}" needs ${names}. Add --secrets DIR, as no run stores it.`);
}

/** The steps of a cluster's workflow run here too, but without what only a pod can give them. */
export function unusedHere(steps: readonly Step[]): string[] {
  return steps.flatMap(({ spec, toolContainer, profile }) => {
    const given = { image: toolContainer?.image, resources: toolContainer?.resources, profile };
    const fields = Object.entries(given).flatMap(([name, value]) => (value === undefined ? [] : [name]));
    return fields.length > 0
      ? [`step "${spec.id}": only a cluster has ${fields.join(', ')}. Here it runs with this machine's programs.`]
      : [];
  });
}
