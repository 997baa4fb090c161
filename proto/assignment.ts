// Converts an assignment to its proto message and back. A field with the same name and type on both sides is copied by
// a spread, so adding one takes only a line in assignment.proto. The round-trip test fails if that line is missing.
import { toReason } from '../core/api/reasons.ts';
import type { Step, StepWork } from '../core/api/step.ts';
import type { PreparedAssignment } from '../core/run/assignment.ts';
import * as wire from './generated/skillwave/v1/assignment.ts';

/** A text as the worker receives it: inline, or as the name and uncompressed size of a blob. */
export type AssignedText = { text: string } | { blob: string; bytes: number };

/** The message lacks a required field, or has a step kind or an enum value that this release does not know. */
export class UnreadableAssignmentError extends Error {
  constructor(field: string) {
    const advice = 'Start a new run, which uses the current image.';
    super(`the assignment has fields that this worker's release can't read (${field}). ${advice}`);
  }
}

export function toAssignmentMessage(assignment: PreparedAssignment<AssignedText>): wire.Assignment {
  const { step, dependencies, replies, trackRecord, checkpoints, workspace } = assignment;
  return {
    ...assignment,
    step: toStepMessage(step),
    dependencies: dependencies.map((dependency) => ({
      ...dependency,
      output: toTextMessage(dependency.output),
      phase: dependency.phase && DEPENDENCY_PHASES[dependency.phase],
    })),
    replies: wrap(replies?.map((reply) => ({ ...reply, to: REPLY_TARGETS[reply.to] }))),
    trackRecord: wrap(trackRecord),
    checkpoints: checkpoints.map(toTextMessage),
    workspace: workspace && {
      ...workspace,
      git: workspace.git,
      ancestors: workspace.ancestors.map(({ changes, snapshot, ...ancestor }) => ({
        ...ancestor,
        changes: changes && toTextMessage(changes),
        snapshot: snapshot && toTextMessage(snapshot),
      })),
    },
  };
}

/** Throws `UnreadableAssignmentError`. */
export function fromAssignmentMessage(message: wire.Assignment): PreparedAssignment<AssignedText> {
  const { step, dependencies, replies, trackRecord, checkpoints, failures, workspace } = message;
  return {
    ...message,
    step: fromStepMessage(required(step, 'step')),
    dependencies: dependencies.map(({ output, phase, ...dependency }) => ({
      ...dependency,
      output: fromTextMessage(required(output, 'dependencies.output')),
      phase: fromOptionalEnum(DEPENDENCY_PHASES, 'dependencies.phase', phase),
    })),
    replies: replies?.values.map((reply) => ({ ...reply, to: fromEnum(REPLY_TARGETS, 'replies.to', reply.to) })),
    trackRecord: trackRecord?.values,
    checkpoints: checkpoints.map(fromTextMessage),
    failures: failures.map((failure) => ({ ...failure, reason: toReason(failure.reason) })),
    workspace: workspace && {
      ...workspace,
      ancestors: workspace.ancestors.map(({ changes, snapshot, ...ancestor }) => ({
        ...ancestor,
        changes: changes && fromTextMessage(changes),
        snapshot: snapshot && fromTextMessage(snapshot),
      })),
    },
  };
}

function toStepMessage(step: Step): wire.Step {
  const { spec, work, when, forEach, onFailure, scope, toolContainer } = step;
  const resources = toolContainer?.resources;
  return {
    ...step,
    spec: { ...spec, delegates: wrap(spec.delegates) },
    work: toWorkMessage(work),
    when,
    forEach,
    onFailure: onFailure && FAILURE_POLICIES[onFailure],
    scope: wrap(scope),
    toolContainer: toolContainer && {
      ...toolContainer,
      resources: resources && { requests: wrap(resources.requests), limits: wrap(resources.limits) },
    },
  };
}

function fromStepMessage(step: wire.Step): Step {
  const { work, onFailure, scope, toolContainer } = step;
  const spec = required(step.spec, 'step.spec');
  const resources = toolContainer?.resources;
  return {
    ...step,
    spec: { ...spec, delegates: spec.delegates?.values },
    work: fromWorkMessage(required(work, 'step.work')),
    onFailure: fromOptionalEnum(FAILURE_POLICIES, 'step.onFailure', onFailure),
    scope: scope?.values,
    toolContainer: toolContainer && {
      ...toolContainer,
      resources: resources && { requests: resources.requests?.values, limits: resources.limits?.values },
    },
  };
}

type WorkMessage = NonNullable<wire.Step['work']>;

function toWorkMessage(work: StepWork): WorkMessage {
  switch (work.kind) {
    case 'agent': {
      const complexity = work.complexity && COMPLEXITIES[work.complexity];
      const dependencyOutputs = DEPENDENCY_OUTPUTS[work.dependencyOutputs];
      const outputSchema = toSchemaJson(work.outputSchema);
      return { $case: 'agentWork', value: { ...work, complexity, dependencyOutputs, outputSchema } };
    }
    case 'script':
      return { $case: 'scriptWork', value: { ...work, outputSchema: toSchemaJson(work.outputSchema) } };
    case 'approval':
      return { $case: 'approvalWork', value: work };
    case 'plan':
      return { $case: 'planWork', value: { ...work, grants: work.grants } };
    case 'checkout':
      return { $case: 'checkoutWork', value: work };
    case 'patch':
      return { $case: 'patchWork', value: work };
  }
}

function fromWorkMessage({ $case, value }: WorkMessage): StepWork {
  switch ($case) {
    case 'agentWork':
      return {
        kind: 'agent',
        ...value,
        complexity: fromOptionalEnum(COMPLEXITIES, 'step.work.complexity', value.complexity),
        dependencyOutputs: fromEnum(DEPENDENCY_OUTPUTS, 'step.work.dependencyOutputs', value.dependencyOutputs),
        outputSchema: fromSchemaJson(value.outputSchema),
      };
    case 'scriptWork':
      return { kind: 'script', ...value, outputSchema: fromSchemaJson(value.outputSchema) };
    case 'approvalWork':
      return { kind: 'approval', ...value };
    case 'planWork':
      return { kind: 'plan', ...value };
    case 'checkoutWork':
      return { kind: 'checkout', ...value };
    case 'patchWork':
      return { kind: 'patch', ...value };
  }
}

function toTextMessage(text: AssignedText): wire.Text {
  if ('text' in text) return { content: { $case: 'inline', value: text.text } };
  return { content: { $case: 'blob', value: { name: text.blob, bytes: text.bytes } } };
}

function fromTextMessage({ content }: wire.Text): AssignedText {
  const { $case, value } = required(content, 'text');
  return $case === 'inline' ? { text: value } : { blob: value.name, bytes: value.bytes };
}

type JsonSchema = Record<string, unknown>;
const toSchemaJson = (schema?: JsonSchema): string | undefined => schema && JSON.stringify(schema);
const fromSchemaJson = (json?: string): JsonSchema | undefined => (json ? (JSON.parse(json) as JsonSchema) : undefined);

/** Proto can't tell an absent list or map from an empty one, unless it is wrapped in a message. */
function wrap<T>(values: T | undefined): { values: T } | undefined {
  return values === undefined ? undefined : { values };
}

function required<T>(value: T | undefined, field: string): T {
  if (value === undefined) throw new UnreadableAssignmentError(field);
  return value;
}

const COMPLEXITIES = {
  simple: wire.Complexity.COMPLEXITY_SIMPLE,
  medium: wire.Complexity.COMPLEXITY_MEDIUM,
  complex: wire.Complexity.COMPLEXITY_COMPLEX,
};

const DEPENDENCY_OUTPUTS = {
  Whole: wire.DependencyOutputs.DEPENDENCY_OUTPUTS_WHOLE,
  Previous: wire.DependencyOutputs.DEPENDENCY_OUTPUTS_PREVIOUS,
};

const FAILURE_POLICIES = {
  Fail: wire.FailurePolicy.FAILURE_POLICY_FAIL,
  Ask: wire.FailurePolicy.FAILURE_POLICY_ASK,
  Continue: wire.FailurePolicy.FAILURE_POLICY_CONTINUE,
};

const DEPENDENCY_PHASES = {
  Failed: wire.DependencyPhase.DEPENDENCY_PHASE_FAILED,
  Skipped: wire.DependencyPhase.DEPENDENCY_PHASE_SKIPPED,
};

const REPLY_TARGETS = {
  AwaitingApproval: wire.ReplyTo.REPLY_TO_AWAITING_APPROVAL,
  AwaitingAnswer: wire.ReplyTo.REPLY_TO_AWAITING_ANSWER,
  AwaitingDecision: wire.ReplyTo.REPLY_TO_AWAITING_DECISION,
  NewRequirements: wire.ReplyTo.REPLY_TO_NEW_REQUIREMENTS,
};

function fromEnum<T extends string>(values: Record<T, number>, field: string, value: number): T {
  const name = (Object.keys(values) as T[]).find((key) => values[key] === value);
  return required(name, field);
}

function fromOptionalEnum<T extends string>(values: Record<T, number>, field: string, value?: number): T | undefined {
  return value === undefined ? undefined : fromEnum(values, field, value);
}
