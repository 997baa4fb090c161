// Every reason that Skillwave gives for a failure, a wait, a status condition or a Kubernetes Event. Write one as a
// string literal: the compiler checks it against these unions. Users see them, so renaming one is a breaking change.
import { z } from 'zod';

/**
 * At run time a reason may also be any other string: one from a newer worker, a stored run or a pod's status. So never
 * switch over a reason without a default, and type a table of reasons as `Partial<Record<Reason, T>>`.
 */
export type Reason =
  | WorkerFailureReason
  | EngineFailureReason
  | PodReason
  | StepProblemReason
  | StepWaitReason
  | StepSkipReason
  | RunWaitReason
  | RunEndReason
  | ReuseMissReason
  | ScheduleReason
  | KubeEventReason;

/** Accepts any string, so that a run with an unknown reason still opens. */
export const reasonSchema = z.string() as unknown as z.ZodType<Reason, string>;

/** Admits a reason from outside this program, known or not. Do not use it on a literal, which would go unchecked. */
export function toReason(text: string): Reason {
  return text as Reason;
}

/** Why a worker fails an attempt. */
type WorkerFailureReason =
  | ModelFailureReason
  // The catalog
  | 'CatalogCorrupt'
  | 'CatalogMissing'
  | 'CatalogUnreadable'
  | 'SkillGated'
  | 'UnknownAgent'
  | 'UnknownMcpServer'
  | 'UnknownTool'
  // The work and its checks
  | 'CodingAgentFailed'
  | 'InputMasked'
  | 'InvalidOutputSchema'
  | 'InvalidPlan'
  | 'MaxTurnsExceeded'
  | 'OutOfScope'
  | 'OutputHoldsSecret'
  | 'OutputInvalid'
  | 'OutputNotText'
  | 'OutputTooLarge'
  | 'PlannerNeedsModel'
  | 'ReviewRejected'
  | 'ScriptFailed'
  | 'Stalled'
  | 'TurnTooLarge'
  | 'VerifyFailed'
  // Tools and Secrets
  | 'McpGated'
  | 'McpRefused'
  | 'McpUnavailable'
  | 'SecretInvalid'
  | 'SecretMissing'
  | 'SecretRefused'
  | 'ToolRunnerLost'
  | 'WorkDirMissing'
  // The workspace
  | 'ChangesHoldMask'
  | 'ChangesHoldSecret'
  | 'ChangesTooLarge'
  | 'FileUnreadable'
  | 'GitAuthenticationFailed'
  | 'GitMissing'
  | 'GitServerUntrusted'
  | 'GitUnavailable'
  | 'InvalidWorkspace'
  | 'MergeConflict'
  | 'RefNotFound'
  | 'RepositoryNotFound'
  | 'WorkspaceRemoved';

/** Why a model call fails. */
type ModelFailureReason =
  // The agent's settings
  | 'InvalidBaseUrl'
  | 'InvalidKey'
  | 'MissingBaseUrl'
  | 'MissingKey'
  | 'UnknownModel'
  | 'WrongBaseUrl'
  // The server
  | 'Forbidden'
  | 'ModelTimeout'
  | 'ModelUnavailable'
  | 'ModelUnreachable'
  | 'QuotaExhausted'
  | 'RateLimited'
  | 'RequestRejected'
  | 'Unauthorized'
  // The reply
  | 'ContentFiltered'
  | 'ContextOverflow'
  | 'EmptyReply'
  | 'InvalidReply'
  | 'OutputLimit'
  | 'ReplyInterrupted'
  | 'StreamCut'
  | 'ToolCallMissing';

/** Why the engine fails an attempt or a step. `Rejected` is a user's decision, so `onFailure: Ask` does not apply. */
type EngineFailureReason =
  | 'ExpressionFailed'
  | 'InputTooLarge'
  | 'ItemsFailed'
  | 'LogDamaged'
  | 'Rejected'
  | 'StartTimeout'
  | 'Timeout'
  | 'TooManySteps'
  | 'WorkerLost';

/**
 * Why a worker's pod or process cannot start, or has ended. The start timeout is paused during `QuotaExceeded`.
 * `Interrupted` is for a local run whose process has stopped, and for the steps that it was running.
 */
type PodReason =
  | 'CreateContainerConfigError'
  | 'ErrImagePull'
  | 'Evicted'
  | 'FailedMount'
  | 'ImagePullBackOff'
  | 'Interrupted'
  | 'InvalidImageName'
  | 'JobInvalid'
  | 'JobRefused'
  | 'OOMKilled'
  | 'PodDeleted'
  | 'PodFailed'
  | 'PodRefused'
  | 'Preempted'
  | 'QuotaExceeded'
  | 'ShellNotAllowed'
  | 'UnknownProfile'
  | 'Unschedulable'
  | 'WorkerCrashed';

/** Why a step's health is Stalled or Concern although it has not failed. */
type StepProblemReason = 'Looping' | 'PromptMayBeCut' | 'ReplyMayBeCut' | 'ReviewerDoubt' | 'StubMarkers';

export type StepWaitReason = 'AwaitingAnswer' | 'AwaitingApproval' | 'AwaitingDecision' | 'BudgetSpent' | 'Suspended';

/** Why a step did not run. */
type StepSkipReason = 'ConditionFalse' | 'DependenciesSkipped' | 'DependencyRejected' | 'NotStarted';

/** Why a run does not start or continue. Step timeouts are paused during `StorageUnavailable`. */
type RunWaitReason =
  // Before it starts
  | 'AwaitingSchedule'
  | 'CannotStart'
  | 'CatalogIncomplete'
  | 'CatalogRefused'
  | 'PastRunAtWork'
  | 'PastRunMissing'
  | 'Resolving'
  | 'TemplateMissing'
  // Clarification debt
  | 'ClarificationDebt'
  | 'ScopeUnconfirmed'
  // The controller and its storage
  | 'ControllerBusy'
  | 'ControllerCrashed'
  | 'LogUnwritable'
  | 'NewerRelease'
  | 'NoController'
  | 'StorageFull'
  | 'StorageUnavailable';

/** Why a run ended, unless it takes a failed step's reason. `Superseded`: its schedule moved on before it began. */
type RunEndReason =
  | 'Cancelled'
  | 'DeadlineExceeded'
  | 'Deleted'
  | 'InvalidWorkflow'
  | 'RunStorageExceeded'
  | 'StepFailed'
  | 'StorageCeiling'
  | 'Succeeded'
  | 'Superseded';

/** The kinds of input that a step's reuse key is made of. */
export type KeyPartKind =
  'Agent' | 'Dependency' | 'Files' | 'Input' | 'McpProvider' | 'Offer' | 'Skill' | 'Task' | 'Tools' | 'Workspace';

/** Why a step of a rerun is not reused. */
type ReuseMissReason =
  `${KeyPartKind}Changed` | 'Forced' | 'More' | 'NoPastResult' | 'NoteAdded' | 'OrderChanged' | 'PastRunLost';

/** Why a WorkflowTemplate's schedule created no run. */
type ScheduleReason =
  'CannotCreate' | 'ConcurrencyForbidden' | 'InvalidTemplate' | 'NameTaken' | 'TimesMissed' | 'TooManyRuns';

/** Reasons that only Kubernetes Events have. An Event may also have any reason above. */
type KubeEventReason =
  | 'Answered'
  | 'Approved'
  | 'Expanded'
  | 'Failed'
  | 'FannedOut'
  | 'Feedback'
  | 'InvalidCatalog'
  | 'Released'
  | 'Resumed'
  | 'Retried'
  | 'Scheduled'
  | 'Started'
  | 'TookOver';
