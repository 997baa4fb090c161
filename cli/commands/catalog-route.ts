import { loadFolderLayer, loadLocalCatalog } from '../../client/local/catalog.ts';
import { sanitizeLine } from '../../client/text.ts';
import { inheritRouting } from '../../core/catalog/layers.ts';
import { InputError, isErrorDiagnostic } from '../../core/parse/diagnostics.ts';
import { isRoutable, predictRouting } from '../../core/routing/router.ts';
import { formatCount } from '../../core/text.ts';
import { formatTable } from '../output/table.ts';
import {
  exitCode,
  printJson,
  printProblems,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';

export interface CatalogRouteOptions extends OutputOptions {
  limit?: number;
}

const DEFAULT_LIMIT = 10;

/** Ranks a folder's skills for a task, and marks those that `skills: auto` would inject. */
export function catalogRoute(dir: string, text: string, options: CatalogRouteOptions, terminal: Terminal): ExitCode {
  const { limit = DEFAULT_LIMIT } = options;
  if (text.trim() === '') throw InputError.at('TEXT', 'is blank. Describe the task, in quotes.');

  const catalog = loadFolderLayer(dir);
  printProblems(terminal, catalog.problems.filter(isErrorDiagnostic));
  const below = loadLocalCatalog({}, terminal).skills;
  const routed = new Map([...catalog.skills].map(([id, skill]) => [id, inheritRouting(skill, below.get(id))]));
  const matches = predictRouting({ ...catalog, skills: routed }, text, terminal.env);
  const skills = matches.slice(0, limit);

  if (options.output === 'json') printJson(terminal, { skills });
  else if (skills.length === 0) terminal.stderr.write(`No skill fits this task, among ${catalog.skills.size}.\n`);
  else {
    const rows = skills.map(({ id, score, chosen, why }) => [id, score.toFixed(1), chosen ? 'yes' : '', why]);
    terminal.stdout.write(formatTable(['SKILL', 'SCORE', 'AUTO', 'WHY'], rows));
  }

  if (matches.length > limit) {
    terminal.stderr.write(
      `Not shown: ${formatCount(matches.length - limit, 'weaker skill')}. Raise --limit to see more.\n`,
    );
  }
  for (const { id, leftOut } of matches) {
    if (leftOut) terminal.stderr.write(`A run here would pick "${id}" and leave it out: ${sanitizeLine(leftOut)}.\n`);
  }
  for (const skill of catalog.skills.values()) {
    if (isRoutable(skill)) continue;
    const why = skill.modelInvocable
      ? `it lacks ${skill.gates.missingFiles.join(', ')}`
      : 'it has disable-model-invocation';
    terminal.stderr.write(`Left out "${skill.id}": ${sanitizeLine(why)}.\n`);
  }
  return exitCode.success;
}
