import { Option } from 'commander';
import type { RunFilter } from '../../client/retro/report.ts';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import { sanitizeLine } from '../../client/text.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { openRuns } from '../connect/runs.ts';
import { integerFlag, rejectFlags, repeatableFlag, sharedFlags } from '../input/flags.ts';
import {
  exitCode,
  printJson,
  printWarnings,
  toIo,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const retroCommand = {
  usage: 'retro [runs...]',
  summary: 'summarize runs, and propose lessons and checklist lines for the catalog',
  flags: () => [
    sharedFlags.location(),
    integerFlag('--last <n>', 'only the newest N runs; defaults to 50 without --since'),
    new Option('--since <when>', 'only runs started since this age (such as 7d), date or time'),
    new Option('--template <name>', 'only runs of this template or, with --local, of this workflow'),
    repeatableFlag('--catalog <dir>', 'the catalog to propose changes to; proposals that it has are omitted'),
    new Option('--patch', 'print the proposals as a patch to --catalog, for git apply or patch -p1'),
    new Option('--all', 'list every row of each table'),
    sharedFlags.output(),
  ],
  action: retro,
} satisfies CommandDefinition;

interface RetroOptions extends RunFilter, LocationOptions, OutputOptions {
  all?: boolean;
  patch?: boolean;
  catalog?: string[];
}

/** Summarizes runs, and proposes changes to their catalog. It modifies nothing. */
async function retro(names: string[], options: RetroOptions, terminal: Terminal): Promise<ExitCode> {
  checkFlags(names, options);
  const { buildRetroReport } = await import('../../client/retro/report.ts');
  const { formatRetro, printCatalogPatch, toRetroJson } = await import('../output/retro.ts');
  const runs = await openRuns(options, toIo(terminal));
  const report = await buildRetroReport(runs, { ...options, names, catalogDir: options.catalog?.[0] }, terminal.signal);
  printWarnings(terminal, report.warnings.map(sanitizeLine));
  if (options.output === 'json') printJson(terminal, toRetroJson(report));
  else if (report.runs.length === 0) terminal.stderr.write('No runs.\n');
  else if (options.patch && report.patch) printCatalogPatch(report.patch, report, terminal);
  else terminal.stdout.write(formatRetro(report, options.all ?? false));
  return exitCode.success;
}

function checkFlags(names: readonly string[], options: RetroOptions): void {
  const { catalog = [], patch } = options;
  if (catalog.length > 1) throw InputError.at('--catalog', 'is given twice, and a patch is for one folder. Keep one.');
  if (patch && catalog.length === 0) throw InputError.at('--patch', 'needs the folder to patch. Add --catalog DIR.');
  if (names.length === 0) return;
  rejectFlags(options, ['last', 'since', 'template'], 'chooses runs, and so do their names. Give one or the other.');
}
