import { loadLocalCatalog, type CatalogOptions } from '../../client/local/catalog.ts';
import type { Step } from '../../core/api/step.ts';
import { findUnmetGates, type Catalog, type CatalogEntry } from '../../core/catalog/catalog.ts';
import { openCatalogSnapshot } from '../../core/catalog/pack/read.ts';
import type { Environment } from '../../core/environment.ts';
import { formatCount } from '../../core/text.ts';
import { expandWorkflow } from '../../core/workflow/expand.ts';
import { listAuthoredSteps } from '../../core/workflow/preview.ts';
import { readWorkflowFile, toCheckableDefinition, type WorkflowOptions } from '../input/workflow.ts';
import {
  exitCode,
  printJson,
  printWarnings,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';

/** Performs every check that a run performs before its first step. It needs no key and calls no model. */
export async function validate(
  file: string,
  options: WorkflowOptions & CatalogOptions & OutputOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const definition = toCheckableDefinition(await readWorkflowFile(file, options));
  const materialized = expandWorkflow(definition, loadLocalCatalog(options, terminal));
  const { steps, ...run } = listAuthoredSteps(materialized);
  const { pin, parts } = materialized.snapshot;
  const catalog = openCatalogSnapshot(pin.digest, (name) => parts.get(name));
  const warnings = [...run.warnings, ...gateWarnings(steps, catalog, terminal.env)];
  if (options.output === 'json') {
    printJson(terminal, {
      name: definition.name,
      steps: steps.map(({ spec, wave }) => ({ id: spec.id, wave })),
      warnings,
    });
    return exitCode.success;
  }
  printWarnings(terminal, warnings);
  const waves = new Set(steps.map(({ wave }) => wave)).size;
  const size = definition.spec.goal
    ? 'a goal to plan'
    : `${formatCount(steps.length, 'step')} in ${formatCount(waves, 'wave')}`;
  terminal.stdout.write(`${definition.name} is valid: ${size}.\n`);
  return exitCode.success;
}

/** These are only warnings, because the workers may have variables that this shell lacks. */
function gateWarnings(steps: readonly Step[], catalog: Catalog, env: Environment): string[] {
  const gated = (noun: string, entries: ReadonlyMap<string, CatalogEntry>, ids: string[]): string[] =>
    [...new Set(ids)].flatMap((id) => {
      const entry = entries.get(id);
      const lacks = entry ? findUnmetGates(entry, env) : [];
      if (lacks.length === 0) return [];
      return [
        `the ${noun} "${id}" is gated off here, as it lacks ${lacks.join(' and ')}. Set that where the steps run.`,
      ];
    });
  const skills = steps.flatMap(({ spec }) => [...spec.skills, ...spec.skillsOnDemand]);
  const servers = steps.flatMap(({ spec }) => spec.mcpProviders);
  return [...gated('skill', catalog.skills, skills), ...gated('MCP server', catalog.mcpServers, servers)];
}
