import { Writable } from 'node:stream';
import { within } from '../impatience.ts';
import type { Surroundings } from '../runs/runs.ts';
import type { Position } from './line.ts';

export interface Offer {
  value: string;
  description?: string;
}

/** The shell itself completes paths. */
export type Offers = Offer[] | 'files' | 'folders';

/** An argument, or a flag's value. */
export interface Slot {
  /** As its usage has it between the brackets. */
  name: string;
  flag?: string;
  choices?: readonly string[];
}

const PATIENCE_MS = 2000;

const PATHS: Readonly<Record<string, Offers | undefined>> = { file: 'files', path: 'files', dir: 'folders' };

type Names = typeof import('./names.ts');

/** By a flag, or else by a slot's name. */
const LOOKUPS: Readonly<Record<string, keyof Names | undefined>> = {
  run: 'runs',
  runs: 'runs',
  later: 'runs',
  step: 'steps',
  '--step': 'steps',
  '--context': 'contexts',
  '--namespace': 'namespaces',
  '--release-namespace': 'namespaces',
  '--template': 'templates',
};

/** Names that can't be had at once are not offered: a Tab is no place for an error, or for a wait. */
export async function valuesOf(slot: Slot, position: Position, surroundings: Surroundings): Promise<Offers> {
  if (slot.choices) return slot.choices.map((value) => ({ value }));
  const lookup = LOOKUPS[slot.flag ?? ''] ?? LOOKUPS[slot.name];
  if (lookup === undefined) return PATHS[slot.name] ?? [];
  const names = await import('./names.ts');
  // The limit is for the answer, and not for loading the Kubernetes client.
  if (!position.options.local) await import('../runs/cluster.ts');
  const { env } = surroundings;
  // The shell has not expanded the line's words.
  const { kubeconfig } = position.options;
  if (typeof kubeconfig === 'string' && env.HOME)
    position.options.kubeconfig = kubeconfig.replace(/^(~|\$HOME)(?=\/)/, () => env.HOME ?? '');
  // A credential plugin gets neither the keyboard nor the screen.
  const stderr = new Writable({ write: (_chunk, _encoding, done) => done() });
  const look = (signal: AbortSignal): Promise<Offer[]> => names[lookup](position, { env, stderr, signal });
  return within(PATIENCE_MS, surroundings.signal, look).catch(() => []);
}
