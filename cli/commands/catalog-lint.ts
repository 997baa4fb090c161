import { EMPTY_CATALOG_MESSAGE, loadLocalCatalog } from '../../client/local/catalog.ts';
import { sanitizeText } from '../../client/text.ts';
import { lintFolder, type SkillTokenCost } from '../../core/catalog/lint/lint.ts';
import { prefixDiagnosticPaths } from '../../core/catalog/load/folder.ts';
import { errorAt, formatDiagnostic, isErrorDiagnostic } from '../../core/parse/diagnostics.ts';
import { formatCount } from '../../core/text.ts';
import { formatTable } from '../output/table.ts';
import { exitCode, printJson, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';

/** Checks one folder strictly. Warnings alone do not fail the command. */
export function catalogLint(dir: string, options: OutputOptions, terminal: Terminal): ExitCode {
  const lint = lintFolder(dir, loadLocalCatalog({}, terminal).skills);
  const problems = prefixDiagnosticPaths(dir, lint.problems);
  if (lint.isEmpty) problems.push(errorAt({ path: dir }, EMPTY_CATALOG_MESSAGE));
  const errors = problems.filter(isErrorDiagnostic).length;
  if (options.output === 'json') {
    printJson(terminal, { skills: lint.costs.map(({ id, ...tokens }) => ({ id, tokens })), problems });
  } else {
    const sections = [
      lint.costs.length > 0 && costTable(lint.costs),
      problems.map((problem) => `${problem.severity}: ${formatDiagnostic(problem)}\n`).join(''),
      `${formatCount(lint.costs.length, 'skill')}: ${formatCount(errors, 'error')}, ${formatCount(problems.length - errors, 'warning')}.\n`,
    ];
    terminal.stdout.write(sanitizeText(sections.filter(Boolean).join('\n')));
  }
  return errors > 0 ? exitCode.badInput : exitCode.success;
}

function costTable(costs: readonly SkillTokenCost[]): string {
  const rows = costs.map(({ id, listing, body, resources, shared }) => [id, listing, body, resources, shared]);
  return `Estimated tokens of each layer:\n${formatTable(['SKILL', 'LISTING', 'BODY', 'RESOURCES', 'SHARED'], rows)}`;
}
