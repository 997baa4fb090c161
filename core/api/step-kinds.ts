import type { Step } from './step.ts';

/** Whether the step is one that a person or a planner wrote. */
export function isUserStep({ work }: Step): boolean {
  return work.kind === 'agent' || work.kind === 'script' || work.kind === 'approval';
}

/** Whether each result of the step's work is JSON. */
export function hasOutputSchema({ work }: Step): boolean {
  return 'outputSchema' in work && work.outputSchema !== undefined;
}

/** Whether a pod that serves other steps too could do this one. */
export function isShareable({ work, toolContainer, profile }: Step): boolean {
  return work.kind === 'agent' && toolContainer === undefined && profile === undefined;
}

/** Whether the step's output adds steps to the graph. */
export function expandsGraph({ work }: Step): boolean {
  return work.kind === 'plan' || (work.kind === 'checkout' && work.expands);
}
