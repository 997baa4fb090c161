// Names and attributes of spans. Those under `gen_ai` follow OpenTelemetry's conventions for generative AI, 1.41.
import type { TimedCall } from '../../core/run/report.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import type { Spent } from '../../core/run/spending.ts';
import type { Usage } from '../../core/run/transcript.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import type { Attributes, Span } from './span.ts';

type Description = Pick<Span, 'name' | 'attributes' | 'client'>;

export function describeRun({ name }: RunRef, run: Run): Description {
  const template = run.started?.policy?.template;
  const attributes = {
    'gen_ai.operation.name': 'invoke_workflow',
    'gen_ai.workflow.name': template ?? name,
    'skillwave.template': template,
  };
  return { name: `invoke_workflow ${template ?? name}`, attributes };
}

/** The items of a fan share its name, as backends group spans by that. */
export function describeStep({ step, item }: StepState): Description {
  const attributes = { 'skillwave.step': step.spec.id, 'skillwave.wave': step.wave };
  return { name: `step ${(item?.of.step ?? step).spec.id}`, attributes };
}

export function describeAttempt({ step: { spec, work } }: StepState, attempt: number): Description {
  const attributes = { 'skillwave.step': spec.id, 'skillwave.attempt': attempt };
  if (spec.agent === undefined) return { name: `run ${work.kind}`, attributes };
  const agent = { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': spec.agent };
  return { name: `invoke_agent ${spec.agent}`, attributes: { ...attributes, ...agent } };
}

export function describeCall({ kind, name, provider }: TimedCall): Description {
  if (kind === 'tool') {
    const attributes = { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': name };
    return { name: `execute_tool ${name}`, attributes };
  }
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': provider,
    'gen_ai.request.model': name,
  };
  return { name: `chat ${name}`, client: true, attributes };
}

/** Of one model call. Counts that the server never gave are left out. */
export function usageOfCall({ inputTokens, outputTokens, usd, unknown }: Usage): Attributes {
  if (unknown) return {};
  return {
    'gen_ai.usage.input_tokens': inputTokens,
    'gen_ai.usage.output_tokens': outputTokens,
    'skillwave.cost_usd': usd,
  };
}

/** Of a step or a run so far, under other names, so that a sum over a trace's calls counts nothing twice. */
export function totals({ inputTokens, outputTokens, usd }: Spent): Attributes {
  return {
    'skillwave.total.input_tokens': inputTokens,
    'skillwave.total.output_tokens': outputTokens,
    'skillwave.total.cost_usd': usd ?? undefined,
  };
}
