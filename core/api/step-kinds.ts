// What the rest of the code knows about each kind of step. That code reads this table or uses a switch with no default,
// and compares `work.kind` only to read that kind's own fields.
//
// To add a kind, add a member to `workSchema` in step.ts and run the compiler. It asks for a row in `stepKinds`, for
// how a manifest selects the kind (core/workflow/executor.ts), and for a case in each switch.
import type { Step, StepWork } from './step.ts';

export type StepKind = StepWork['kind'];

/** What a step's output adds to the graph: the steps of a plan, or the steps that waited for a repository's skills. */
export type GraphExpansion = 'plan' | 'checkout';

/** No property is optional, so that a new kind has to answer every question. */
interface StepKindInfo<Work> {
  /** A user or a planner wrote it, so it may have `when` and `forEach`, feeds dependants and counts as progress. */
  isUserStep: boolean;
  performedBy: 'worker' | 'person';
  callsModel: boolean;
  /**
   * The work is a shell script. Its output is taken verbatim, its worker reports its timeout, and it is given neither
   * masked outputs nor its earlier failures.
   */
  runsScript: boolean;
  /** It can run on a shared worker, unless it has a tool container or a profile. */
  shareable: boolean;
  /** It may use any entry of the catalog, and not only those in its `spec`. */
  readsWholeCatalog: boolean;
  expansion: GraphExpansion | 'none';
  /** It only collects the results of other steps, so a run with nothing else left is not halted for debt. */
  onlyCollectsResults: boolean;
  /** When the CLI, the web UI and the status list the step. */
  shown: 'always' | 'whileRunningOrFailed';
  /** What happens to an output that contains a secret's value. */
  secretInOutput: 'mask' | 'fail' | 'keep';
  /** Running it again may repeat an effect outside the run, so a rerun asks for confirmation first. */
  hasSideEffects: boolean;
  /** The fields of `work` that have no effect on the result. Every other field is part of the reuse key. */
  keyExcludes: readonly Exclude<keyof Work, 'kind'>[];
}

export const stepKinds: { readonly [Kind in StepKind]: StepKindInfo<Extract<StepWork, { kind: Kind }>> } = {
  agent: {
    isUserStep: true,
    performedBy: 'worker',
    callsModel: true,
    runsScript: false,
    shareable: true,
    readsWholeCatalog: false,
    expansion: 'none',
    onlyCollectsResults: false,
    shown: 'always',
    secretInOutput: 'mask',
    hasSideEffects: false,
    keyExcludes: ['routed'],
  },
  script: {
    isUserStep: true,
    performedBy: 'worker',
    callsModel: false,
    runsScript: true,
    shareable: false,
    readsWholeCatalog: false,
    expansion: 'none',
    onlyCollectsResults: false,
    shown: 'always',
    secretInOutput: 'mask',
    hasSideEffects: true,
    keyExcludes: [],
  },
  approval: {
    isUserStep: true,
    performedBy: 'person',
    callsModel: false,
    runsScript: false,
    shareable: false,
    readsWholeCatalog: false,
    expansion: 'none',
    onlyCollectsResults: false,
    shown: 'always',
    secretInOutput: 'mask',
    hasSideEffects: false,
    keyExcludes: [],
  },
  plan: {
    isUserStep: false,
    performedBy: 'worker',
    callsModel: true,
    runsScript: false,
    shareable: false,
    readsWholeCatalog: true,
    expansion: 'plan',
    onlyCollectsResults: false,
    shown: 'always',
    secretInOutput: 'fail',
    hasSideEffects: false,
    keyExcludes: [],
  },
  checkout: {
    isUserStep: false,
    performedBy: 'worker',
    callsModel: false,
    runsScript: false,
    shareable: false,
    readsWholeCatalog: false,
    expansion: 'checkout',
    onlyCollectsResults: false,
    shown: 'whileRunningOrFailed',
    secretInOutput: 'keep',
    hasSideEffects: false,
    keyExcludes: [],
  },
  patch: {
    isUserStep: false,
    performedBy: 'worker',
    callsModel: false,
    runsScript: false,
    shareable: false,
    readsWholeCatalog: false,
    expansion: 'none',
    onlyCollectsResults: true,
    shown: 'whileRunningOrFailed',
    secretInOutput: 'keep',
    hasSideEffects: false,
    keyExcludes: [],
  },
};

type HasWork = Pick<Step, 'work'>;

/** The step's row of `stepKinds`. */
export function getKindInfo({ work }: HasWork): (typeof stepKinds)[StepKind] {
  return stepKinds[work.kind];
}

export function isUserStep(step: HasWork): boolean {
  return getKindInfo(step).isUserStep;
}

/** Whether an agent performs a user's task, with a prompt made of that task, its skills and its dependencies. */
export function isAgentTask(step: HasWork): boolean {
  return isUserStep(step) && getKindInfo(step).callsModel;
}

/** Whether the step's output is a plan. */
export function isPlanningStep(step: HasWork): boolean {
  return getKindInfo(step).expansion === 'plan';
}

/** Whether the step's output adds steps to the graph. A checkout does so only if it reads the repository's skills. */
export function expandsGraph(step: HasWork): boolean {
  return 'expands' in step.work ? step.work.expands : getKindInfo(step).expansion !== 'none';
}

/** Whether a worker that also serves other steps could run this one. */
export function isShareable(step: Omit<Step, 'spec'>): boolean {
  return getKindInfo(step).shareable && step.toolContainer === undefined && step.profile === undefined;
}

/** The checks on the step's output. Both are absent for a kind that has no such fields. */
export function getOutputChecks({ work }: HasWork): { outputSchema?: Record<string, unknown>; verify?: string } {
  return {
    outputSchema: 'outputSchema' in work ? work.outputSchema : undefined,
    verify: 'verify' in work ? work.verify : undefined,
  };
}

/** Whether the step's output, or that of each of its items, is JSON. */
export function hasOutputSchema(step: HasWork): boolean {
  return getOutputChecks(step).outputSchema !== undefined;
}
