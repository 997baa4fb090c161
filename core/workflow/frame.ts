import type { WorkflowSpec } from './manifest.ts';
import { asAdded } from './resolve.ts';
import type { Unpinned } from './resolve.ts';
import { CHECKOUT_STEP, PATCH_STEP } from './step.ts';

/** Its wave is 0, so that a workspace changes no other step's. */
export function checkoutStep(spec: WorkflowSpec): Unpinned {
  const expands = spec.workspace?.skills !== undefined;
  return {
    spec: bareSpec(CHECKOUT_STEP),
    work: { kind: 'checkout', expands },
    dependsOn: [],
    wave: 0,
    ...asAdded(spec),
  };
}

/** The steps, with their roots waiting for the checkout where there is one. */
export function afterCheckout(steps: readonly Unpinned[], spec: WorkflowSpec): Unpinned[] {
  return steps.map((step) =>
    spec.workspace?.git && step.dependsOn.length === 0 ? { ...step, dependsOn: [CHECKOUT_STEP] } : step,
  );
}

/** The steps, followed by the one that makes the run's patch where there is a workspace. */
export function withPatch(steps: readonly Unpinned[], spec: WorkflowSpec): Unpinned[] {
  if (!spec.workspace) return [...steps];
  const followed = new Set(steps.flatMap(({ dependsOn }) => dependsOn));
  const patch: Unpinned = {
    spec: bareSpec(PATCH_STEP),
    work: { kind: 'patch' },
    dependsOn: steps.map((step) => step.spec.id).filter((id) => !followed.has(id)),
    wave: Math.max(...steps.map(({ wave }) => wave)) + 1,
    ...asAdded(spec),
  };
  return [...steps, patch];
}

function bareSpec(id: string): Unpinned['spec'] {
  return { id, skills: [], skillsOnDemand: [], mcpProviders: [], tools: [] };
}
