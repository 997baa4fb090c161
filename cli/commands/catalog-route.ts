import { withRoutingOf } from '../../core/catalog/layers.ts';
import { InputError, isError } from '../../core/input/problem.ts';
import { count } from '../../core/input/text.ts';
import { predictRouting } from '../../core/routing/outcome.ts';
import { isRoutable } from '../../core/routing/router.ts';
import { folderLayer, localCatalog } from '../catalog-options.ts';
import { formatTable } from '../table.ts';
import { exit, printJson, printProblems } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { oneLine } from '../text.ts';

export interface CatalogRouteOptions extends OutputOptions {
  limit?: number;
}

const DEFAULT_LIMIT = 10;

/** Ranks a folder's skills for a task, and marks those that `skills: auto` would inject. */
export function catalogRoute(dir: string, text: string, options: CatalogRouteOptions, terminal: Terminal): ExitStatus {
  const { limit = DEFAULT_LIMIT } = options;
  if (text.trim() === '') throw InputError.at('TEXT', 'is blank. Describe the task, in quotes.');

  const catalog = folderLayer(dir);
  printProblems(terminal, catalog.problems.filter(isError));
  const below = localCatalog({}, terminal).skills;
  const routed = new Map([...catalog.skills].map(([id, skill]) => [id, withRoutingOf(skill, below.get(id))]));
  const matches = predictRouting({ ...catalog, skills: routed }, text, terminal.env);
  const skills = matches.slice(0, limit);

  if (options.output === 'json') printJson(terminal, { skills });
  else if (skills.length === 0) terminal.stderr.write(`No skill fits this task, among ${catalog.skills.size}.\n`);
  else {
    const rows = skills.map(({ id, score, chosen, why }) => [id, score.toFixed(1), chosen ? 'yes' : '', why]);
    terminal.stdout.write(formatTable(['SKILL', 'SCORE', 'AUTO', 'WHY'], rows));
  }

  if (matches.length > limit) {
    terminal.stderr.write(`Not shown: ${count(matches.length - limit, 'weaker skill')}. Raise --limit to see more.\n`);
  }
  for (const { id, leftOut } of matches) {
    if (leftOut) terminal.stderr.write(`A run here would pick "${id}" and leave it out: ${oneLine(leftOut)}.\n`);
  }
  for (const skill of catalog.skills.values()) {
    if (isRoutable(skill)) continue;
    const why = skill.modelInvocable
      ? `it lacks ${skill.gates.missingFiles.join(', ')}`
      : 'it has disable-model-invocation';
    terminal.stderr.write(`Left out "${skill.id}": ${oneLine(why)}.\n`);
  }
  return exit.success;
}
