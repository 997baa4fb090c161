import { digestOf } from '../../core/digest.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { API_VERSION } from '../../core/workflow/manifest.ts';

export { API_VERSION };
export const GROUP = 'skillwave.dev';

export const labels = {
  component: 'app.kubernetes.io/component',
  workflow: `${GROUP}/workflow`,
  run: `${GROUP}/run`,
  worker: `${GROUP}/worker`,
  template: `${GROUP}/template`,
} as const;

export const annotations = {
  workflow: `${GROUP}/workflow`,
  stepSpec: `${GROUP}/step-spec`,
  attempt: `${GROUP}/attempt`,
  scheduledAt: `${GROUP}/scheduled-at`,
} as const;

/** The audience of a worker's token. The API server itself takes no such token. */
export const AUDIENCE = 'skillwave';

const cut = (name: string, length: number): string => name.slice(0, length).replace(/[-.]+$/, '');

const shortened = (name: string, length: number): string =>
  name.length <= length ? name : `${cut(name, length - 11)}-${digestOf(name).slice(0, 10)}`;

/** A time as Kubernetes writes it. */
export const timeOf = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');

export const templateLabel = (template: string): string => shortened(template, 63);

/** Such as `nightly-20260301-030000`, in UTC, where no hour comes twice. It fits a label. */
export function scheduledName(template: string, at: number): string {
  return `${shortened(template, 47)}-${timeOf(at).replaceAll(/[-:Z]/g, '').replace('T', '-')}`;
}

/** The labels of everything that belongs to a run. A label holds 63 characters, and a name up to 253. */
export function runLabels({ name, uid }: RunRef): Record<string, string> {
  return { [labels.workflow]: shortened(name, 63), [labels.run]: uid };
}

/** The same for every controller, so that creating a Job twice makes one. */
export function jobName({ name, uid }: RunRef, worker: number): string {
  return `${cut(name.replaceAll('.', '-'), 38)}-${digestOf(uid).slice(0, 10)}-${worker}`;
}

/** Lets the garbage collector remove what the controller did not. */
export function ownedBy({ name, uid }: RunRef): { apiVersion: string; kind: string; name: string; uid: string }[] {
  return [{ apiVersion: API_VERSION, kind: 'Workflow', name, uid }];
}
