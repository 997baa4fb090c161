import { problemsIn } from '../../core/catalog/folder.ts';
import type { Cost } from '../../core/catalog/lint/cost.ts';
import { lintFolder } from '../../core/catalog/lint/lint.ts';
import { errorAt, formatProblem, isError } from '../../core/input/problem.ts';
import { count } from '../../core/input/text.ts';
import { localCatalog, NOTHING_FOUND } from '../catalog-options.ts';
import { formatTable } from '../table.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { plain } from '../text.ts';

/** Checks one folder strictly. Warnings alone do not fail it. */
export function catalogLint(dir: string, options: OutputOptions, terminal: Terminal): ExitStatus {
  const lint = lintFolder(dir, localCatalog({}, terminal).skills);
  const problems = problemsIn(dir, lint.problems);
  if (lint.isEmpty) problems.push(errorAt({ path: dir }, NOTHING_FOUND));
  const errors = problems.filter(isError).length;
  if (options.output === 'json') {
    printJson(terminal, { skills: lint.costs.map(({ id, ...tokens }) => ({ id, tokens })), problems });
  } else {
    const sections = [
      lint.costs.length > 0 && costTable(lint.costs),
      problems.map((problem) => `${problem.severity}: ${formatProblem(problem)}\n`).join(''),
      `${count(lint.costs.length, 'skill')}: ${count(errors, 'error')}, ${count(problems.length - errors, 'warning')}.\n`,
    ];
    terminal.stdout.write(plain(sections.filter(Boolean).join('\n')));
  }
  return errors > 0 ? exit.badInput : exit.success;
}

function costTable(costs: readonly Cost[]): string {
  const rows = costs.map(({ id, listing, body, resources, shared }) => [id, listing, body, resources, shared]);
  return `Estimated tokens of each layer:\n${formatTable(['SKILL', 'LISTING', 'BODY', 'RESOURCES', 'SHARED'], rows)}`;
}
