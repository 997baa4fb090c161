import { isFields } from '../input/fields.ts';
import { formatField } from '../input/document.ts';
import type { FieldPath, InputDocument } from '../input/document.ts';
import { Findings } from './findings.ts';
import { childrenOf } from './raw.ts';

export const NOT_SUPPORTED = 'not supported by this version of Skillwave';

const SPEC_FIELDS = ['templateRef', 'timeout', 'ttlSecondsAfterFinished', 'pods', 'budget', 'schedule'];
export const UNSUPPORTED_TOOLS = ['ask', 'delegate'];
const AGENT_FIELDS = ['price', 'rateLimit', 'fallback'];
const STEP_FIELDS = ['approval', 'reviewer', 'when', 'forEach', 'maxFailedItems', 'onFailure', 'stallTimeout'];

/** Refuses the names that the API reserves for features it lacks, so that they are not taken for typing mistakes. */
export function refuseUnsupported(manifest: InputDocument): void {
  const { kind, spec } = isFields(manifest.value) ? manifest.value : {};
  const findings = new Findings((field, part) => manifest.placeOf(field, part));
  const refuse = (value: unknown, at: FieldPath, reserved: string[]): void => {
    for (const name of reserved.filter((key) => isFields(value) && Object.hasOwn(value, key))) {
      findings.error([...at, name], `${formatField([...at, name])} is ${NOT_SUPPORTED}. Remove it.`, 'key');
    }
  };
  if (kind === 'WorkflowTemplate') {
    findings.error(['kind'], `the kind WorkflowTemplate is ${NOT_SUPPORTED}. Use the kind Workflow.`);
  }
  const { defaults, steps, agents } = isFields(spec) ? spec : {};
  refuse(spec, ['spec'], SPEC_FIELDS);
  refuse(defaults, ['spec', 'defaults'], STEP_FIELDS);
  for (const [index, step] of childrenOf(steps)) refuse(step, ['spec', 'steps', index], STEP_FIELDS);
  for (const [index, agent] of childrenOf(agents)) refuse(agent, ['spec', 'agents', index], AGENT_FIELDS);
  findings.settle();
}
