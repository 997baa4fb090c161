import { relative } from 'node:path';
import { LogReader } from '../../controller/store/reader.ts';
import { InputError, messageOf } from '../../core/input/problem.ts';
import { count } from '../../core/input/text.ts';
import { patchCatalog } from '../../core/retro/patch/patch.ts';
import type { CatalogPatch } from '../../core/retro/patch/patch.ts';
import { Retro } from '../../core/retro/retro.ts';
import { chooseRuns } from '../retro/choose.ts';
import type { ChoiceOptions } from '../retro/choose.ts';
import { retroJson } from '../retro/json.ts';
import type { Report } from '../retro/report.ts';
import { retroText } from '../retro/text.ts';
import { LogForbidden } from '../runs/runs.ts';
import { exit, printJson, printText } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { oneLine, plain, quoted } from '../text.ts';

export interface RetroOptions extends ChoiceOptions, OutputOptions {
  all?: boolean;
  patch?: boolean;
  catalog?: string[];
}

/** Sums up runs, and proposes what their catalog should learn from them. It changes nothing. */
export async function retro(names: string[], options: RetroOptions, terminal: Terminal): Promise<ExitStatus> {
  const report = await reportOn(names, catalogOf(options), options, terminal);
  for (const warning of report.warnings) terminal.stderr.write(`warning: ${oneLine(warning)}\n`);
  if (options.output === 'json') printJson(terminal, retroJson(report));
  else if (report.runs.length === 0) terminal.stderr.write('No runs.\n');
  else if (options.patch && report.patch) printPatch(report.patch, report, terminal);
  else terminal.stdout.write(retroText(report, options.all ?? false));
  return exit.success;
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
): Promise<Report> {
  const warnings: string[] = [];
  const skip = (run: string, why: string): void => void warnings.push(`run ${run} is left out: ${why}`);
  const { runs, older } = await chooseRuns(names, options, terminal, skip);
  const sums = new Retro();
  for (const { name, store } of runs) {
    try {
      const commits = await new LogReader(store, terminal.signal).readOn();
      if (commits.length > 0) sums.add(name, commits);
      else skip(name, 'it has not started');
    } catch (error) {
      // The role is one for the whole namespace, so no other run could be read.
      if (error instanceof LogForbidden) throw error;
      skip(name, messageOf(error));
    }
    terminal.signal.throwIfAborted();
  }
  const findings = sums.findings();
  if (dir === undefined) return { ...findings, older, warnings };
  const patch = patchCatalog(dir, findings.proposals);
  return { ...findings, proposals: patch.proposals, older, patch, warnings: [...warnings, ...patch.warnings] };
}

function printPatch({ text, base, proposals, applied }: CatalogPatch, report: Report, terminal: Terminal): void {
  const lines = proposals.filter(({ file }) => file !== undefined).length;
  const folder = relative(process.cwd(), base);
  const apply = `git ${folder === '' ? '' : `-C ${quoted(folder.startsWith('..') ? base : folder)} `}apply`;
  const read = `${count(report.runs.length, 'run')}${report.older > 0 ? `, and not ${report.older} older` : ''}`;
  const known = applied > 0 ? ` The catalog has ${count(applied, 'earlier proposal')} already.` : '';
  const advice = lines > 0 ? ` Read the patch, and apply it with: ${apply} < FILE` : '';
  printText(terminal, text);
  terminal.stderr.write(
    plain(`${lines > 0 ? count(lines, 'line') : 'Nothing'} to add, from ${read}.${known}${advice}\n`),
  );
}
