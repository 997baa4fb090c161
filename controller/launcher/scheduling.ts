import { quantityValue } from '../../core/workflow/container.ts';
import type { PodObject } from '../kubernetes/objects.ts';
import { TOOL_CONTAINER } from './tool-container.ts';

/** What a pod needs of a node, and whether it has one. */
export interface PodScheduling {
  node?: string;
  /** The resources for want of which the scheduler has found it none. */
  lacks: string[];
  /** In thousandths, so that sums are exact. */
  requests: Record<string, number>;
  /** The same for pods that may run on the same nodes. */
  placement: string;
  runsCommands: boolean;
  createdAt: number;
}

export function readScheduling({ metadata, spec, status }: PodObject): PodScheduling {
  const { nodeName: node, containers = [], nodeSelector, tolerations, affinity, runtimeClassName } = spec ?? {};
  const requests: Record<string, number> = { pods: 1000 };
  for (const [resource, quantity] of containers.flatMap(({ resources }) => Object.entries(resources?.requests ?? {}))) {
    requests[resource] = (requests[resource] ?? 0) + Math.round(quantityValue(quantity) * 1000);
  }
  // Such as "0/3 nodes are available: 1 Too many pods, 2 Insufficient cpu. preemption: …"
  const why = status?.conditions?.find(({ type }) => type === 'PodScheduled')?.message ?? '';
  const named = [...why.matchAll(/(?:Insufficient|Too many) ([\w./-]*\w)/g)].flatMap(([, resource]) => resource ?? []);
  return {
    node,
    lacks: node === undefined ? [...new Set(named)] : [],
    requests,
    placement: JSON.stringify({ nodeSelector, tolerations, affinity, runtimeClassName }),
    runsCommands: containers.some(({ name }) => name === TOOL_CONTAINER),
    createdAt: Date.parse(metadata.creationTimestamp),
  };
}
