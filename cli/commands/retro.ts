import { relative } from 'node:path';
import { RetroAggregator } from '../../client/retro/aggregate.ts';
import { buildCatalogPatch, type CatalogPatch } from '../../client/retro/patch.ts';
import { selectRuns, type RetroReport, type RunFilter } from '../../client/retro/report.ts';
import { LogForbiddenError } from '../../client/runs/stored-run.ts';
import { sanitizeLine, sanitizeText, shellQuote } from '../../client/text.ts';
import { getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import { formatCount } from '../../core/text.ts';
import { LogReader } from '../../engine/log/log.ts';
import { formatRetro, toRetroJson } from '../output/retro.ts';
import {
  exitCode,
  printJson,
  printText,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';

export interface RetroOptions extends RunFilter, OutputOptions {
  all?: boolean;
  patch?: boolean;
  catalog?: string[];
}

/** Summarizes runs, and proposes changes to their catalog. It modifies nothing. */
export async function retro(names: string[], options: RetroOptions, terminal: Terminal): Promise<ExitCode> {
  const report = await reportOn(names, catalogOf(options), options, terminal);
  for (const warning of report.warnings) terminal.stderr.write(`warning: ${sanitizeLine(warning)}\n`);
  if (options.output === 'json') printJson(terminal, toRetroJson(report));
  else if (report.runs.length === 0) terminal.stderr.write('No runs.\n');
  else if (options.patch && report.patch) printPatch(report.patch, report, terminal);
  else terminal.stdout.write(formatRetro(report, options.all ?? false));
  return exitCode.success;
}

function catalogOf({ catalog: [dir, second] = [], patch }: RetroOptions): string | undefined {
  if (second !== undefined)
    throw InputError.at('--catalog', 'is given twice, and a patch is for one folder. Keep one.');
  if (patch && dir === undefined) throw InputError.at('--patch', 'needs the folder to patch. Add --catalog DIR.');
  return dir;
}

async function reportOn(
  names: readonly string[],
  dir: string | undefined,
  options: RetroOptions,
  terminal: Terminal,
): Promise<RetroReport> {
  const warnings: string[] = [];
  const skip = (run: string, why: string): void => void warnings.push(`run ${run} is left out: ${why}`);
  const { runs, older } = await selectRuns(names, options, terminal, skip);
  const sums = new RetroAggregator();
  for (const { name, store } of runs) {
    try {
      const commits = await new LogReader(store, terminal.signal).readNew();
      if (commits.length > 0) sums.add(name, commits);
      else skip(name, 'it has not started');
    } catch (error) {
      // The role applies to the whole namespace, so no other run is readable either.
      if (error instanceof LogForbiddenError) throw error;
      skip(name, getErrorMessage(error));
    }
    terminal.signal.throwIfAborted();
  }
  const findings = sums.summarize();
  if (dir === undefined) return { ...findings, older, warnings };
  const patch = buildCatalogPatch(dir, findings.proposals);
  return { ...findings, proposals: patch.proposals, older, patch, warnings: [...warnings, ...patch.warnings] };
}

function printPatch({ text, base, proposals, applied }: CatalogPatch, report: RetroReport, terminal: Terminal): void {
  const lines = proposals.filter(({ file }) => file !== undefined).length;
  const folder = relative(process.cwd(), base);
  const apply = `git ${folder === '' ? '' : `-C ${shellQuote(folder.startsWith('..') ? base : folder)} `}apply`;
  const read = `${formatCount(report.runs.length, 'run')}${report.older > 0 ? `, and not ${report.older} older` : ''}`;
  const known = applied > 0 ? ` The catalog has ${formatCount(applied, 'earlier proposal')} already.` : '';
  const advice = lines > 0 ? ` Read the patch, and apply it with: ${apply} < FILE` : '';
  printText(terminal, text);
  terminal.stderr.write(
    sanitizeText(`${lines > 0 ? formatCount(lines, 'line') : 'Nothing'} to add, from ${read}.${known}${advice}\n`),
  );
}
