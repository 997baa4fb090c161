import type { Agent } from '../../core/catalog/agent.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { unmetGates } from '../../core/catalog/gates.ts';
import { openSnapshot } from '../../core/catalog/snapshot.ts';
import type { Environment } from '../../core/environment.ts';
import { InputError } from '../../core/input/problem.ts';
import type { Definition } from '../../core/workflow/definition.ts';
import { materialize } from '../../core/workflow/materialize.ts';
import { asWritten } from '../../core/workflow/preview.ts';
import { agentsOf } from '../../core/workflow/roster.ts';
import type { Step } from '../../core/workflow/step.ts';
import { WHERE_TO_SET } from '../../worker/models/endpoint.ts';
import { ok, skipped, verdictOn, warning } from './finding.ts';
import type { Learnt, Verdict } from './finding.ts';

/** What a run of the workflow would use. */
export interface Needs {
  steps: Step[];
  catalog: Catalog;
  agents: Agent[];
  gitSecret?: string;
}

/** Only a cluster's catalog has a name. */
export function judgeWorkflow(definition: Definition, base: Catalog, catalogName?: string): Learnt<Needs> {
  const { name, spec } = definition;
  if (spec.templateRef) {
    const mend = `Give the file of the WorkflowTemplate "${spec.templateRef.name}".`;
    return { verdicts: [skipped(`${name} only names a template.`, mend)] };
  }
  try {
    // The catalog's problems are another check's.
    const materialized = materialize(definition, { ...base, problems: [] }, catalogName);
    const { steps, warnings } = asWritten(materialized);
    const { pin, parts } = materialized.snapshot;
    const catalog = openSnapshot(pin.digest, (part) => parts.get(part));
    const granted = steps.flatMap(({ work }) => (work.kind === 'plan' ? (work.grants?.agents ?? []) : []));
    const agents = [...agentsOf(steps, catalog, granted)].flatMap((id) => catalog.agents.get(id) ?? []);
    return {
      verdicts: [ok(`${name} is valid.`), ...warnings.map((text) => warning(text))],
      learnt: { steps, catalog, agents, gitSecret: materialized.workspace?.git?.secret },
    };
  } catch (fault) {
    if (fault instanceof InputError) return { verdicts: fault.problems.map(verdictOn) };
    throw fault;
  }
}

/** The skills and MCP servers that the steps name, and that lack what they require. */
export function judgeGates({ steps, catalog }: Needs, env: Environment): Verdict[] {
  const entries = steps.flatMap(({ spec }) => [
    ...[...spec.skills, ...spec.skillsOnDemand].flatMap((id) => catalog.skills.get(id) ?? []),
    ...spec.mcpProviders.flatMap((id) => catalog.mcpServers.get(id) ?? []),
  ]);
  return [...new Set(entries)].flatMap((entry) => {
    const lacks = unmetGates(entry, env);
    if (lacks.length === 0) return [];
    return warning(
      `"${entry.id}" is gated off, as it lacks ${lacks.join(' and ')}.`,
      `Set a variable ${WHERE_TO_SET}.`,
    );
  });
}
