import { sha256Hex } from '../digest.ts';
import { API_VERSION } from './manifest.ts';

/** The name and UID of a run's Workflow. */
interface RunName {
  name: string;
  uid: string;
}

export const API_GROUP = 'skillwave.dev';

export const labelKeys = {
  component: 'app.kubernetes.io/component',
  workflow: `${API_GROUP}/workflow`,
  run: `${API_GROUP}/run`,
  worker: `${API_GROUP}/worker`,
  template: `${API_GROUP}/template`,
} as const;

export const annotationKeys = {
  workflow: `${API_GROUP}/workflow`,
  stepSpec: `${API_GROUP}/step-spec`,
  attempt: `${API_GROUP}/attempt`,
  scheduledAt: `${API_GROUP}/scheduled-at`,
} as const;

/** The audience of a worker's token. The API server does not accept such a token for its own API. */
export const WORKER_TOKEN_AUDIENCE = 'skillwave';

const truncateName = (name: string, length: number): string => name.slice(0, length).replace(/[-.]+$/, '');

const shortenName = (name: string, length: number): string =>
  name.length <= length ? name : `${truncateName(name, length - 11)}-${sha256Hex(name).slice(0, 10)}`;

/** Formats a time as Kubernetes does: RFC 3339 in UTC, to the second. */
export const formatKubeTime = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');

export const toTemplateLabel = (template: string): string => shortenName(template, 63);

/** For example `nightly-20260301-030000`. The time is in UTC, where no hour repeats. The name fits in a label. */
export function buildScheduledRunName(template: string, at: number): string {
  return `${shortenName(template, 47)}-${formatKubeTime(at).replaceAll(/[-:Z]/g, '').replace('T', '-')}`;
}

/** The labels of every object that belongs to a run. A label value holds 63 characters, and a name up to 253. */
export function buildRunLabels({ name, uid }: RunName): Record<string, string> {
  return { [labelKeys.workflow]: shortenName(name, 63), [labelKeys.run]: uid };
}

/** The name is deterministic, so creating a worker's Job twice results in one Job. */
export function buildJobName({ name, uid }: RunName, worker: number): string {
  return `${truncateName(name.replaceAll('.', '-'), 38)}-${sha256Hex(uid).slice(0, 10)}-${worker}`;
}

/** Lets the Kubernetes garbage collector delete whatever the controller missed. */
export function buildOwnerReferences({ name, uid }: RunName): (RunName & { apiVersion: string; kind: string })[] {
  return [{ apiVersion: API_VERSION, kind: 'Workflow', name, uid }];
}

/** The labels and owner of an object that belongs to the run. */
export function buildOwnedMetadata(run: RunName): { labels: Record<string, string>; ownerReferences: object[] } {
  return { labels: buildRunLabels(run), ownerReferences: buildOwnerReferences(run) };
}
