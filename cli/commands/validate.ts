import type { Catalog, Entry } from '../../core/catalog/catalog.ts';
import { unmetGates } from '../../core/catalog/gates.ts';
import { openSnapshot } from '../../core/catalog/snapshot.ts';
import type { Environment } from '../../core/environment.ts';
import { count } from '../../core/input/text.ts';
import { materialize } from '../../core/workflow/materialize.ts';
import { asWritten } from '../../core/workflow/preview.ts';
import type { Step } from '../../core/workflow/step.ts';
import { localCatalog } from '../catalog-options.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import { exit, printJson, printWarnings } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { asChecked, readWorkflowFile } from '../workflow-file.ts';
import type { WorkflowOptions } from '../workflow-file.ts';

/** Makes every check that a run makes before its first step. It needs no key and calls no model. */
export async function validate(
  file: string,
  options: WorkflowOptions & CatalogOptions & OutputOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  const definition = asChecked(await readWorkflowFile(file, options));
  const materialized = materialize(definition, localCatalog(options, terminal));
  const { steps, ...run } = asWritten(materialized);
  const { pin, parts } = materialized.snapshot;
  const catalog = openSnapshot(pin.digest, (name) => parts.get(name));
  const warnings = [...run.warnings, ...gateWarnings(steps, catalog, terminal.env)];
  if (options.output === 'json') {
    printJson(terminal, {
      name: definition.name,
      steps: steps.map(({ spec, wave }) => ({ id: spec.id, wave })),
      warnings,
    });
    return exit.success;
  }
  printWarnings(terminal, warnings);
  const waves = new Set(steps.map(({ wave }) => wave)).size;
  const size = definition.spec.goal ? 'a goal to plan' : `${count(steps.length, 'step')} in ${count(waves, 'wave')}`;
  terminal.stdout.write(`${definition.name} is valid: ${size}.\n`);
  return exit.success;
}

/** Only warnings: the workers may have variables that this shell lacks. */
function gateWarnings(steps: readonly Step[], catalog: Catalog, env: Environment): string[] {
  const gated = (noun: string, entries: ReadonlyMap<string, Entry>, ids: string[]): string[] =>
    [...new Set(ids)].flatMap((id) => {
      const entry = entries.get(id);
      const lacks = entry ? unmetGates(entry, env) : [];
      if (lacks.length === 0) return [];
      return [
        `the ${noun} "${id}" is gated off here, as it lacks ${lacks.join(' and ')}. Set that where the steps run.`,
      ];
    });
  const skills = steps.flatMap(({ spec }) => [...spec.skills, ...spec.skillsOnDemand]);
  const servers = steps.flatMap(({ spec }) => spec.mcpProviders);
  return [...gated('skill', catalog.skills, skills), ...gated('MCP server', catalog.mcpServers, servers)];
}
