import { Option } from 'commander';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { DoctorOptions } from '../doctor/doctor.ts';
import { integerFlag, localFlag, sharedFlags } from '../input/flags.ts';
import { exitCode, printJson, toIo, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

const clusterFlag = (flags: string, description: string): Option => new Option(flags, description).conflicts('local');

export const doctorCommand = {
  usage: 'doctor [file]',
  summary: "check a cluster, a catalog and a workflow's model settings",
  flags: () => [
    sharedFlags.workflow(),
    sharedFlags.cluster(),
    localFlag('check this machine instead of a cluster'),
    new Option('--probe', "with --local: request each server's model list, which uses no tokens"),
    clusterFlag('--catalog-name <name>', "the cluster's catalog to check, instead of spec.catalog"),
    clusterFlag('--release-namespace <name>', "the namespace of Skillwave's Helm release, if you can't list it"),
    integerFlag('--timeout <seconds>', 'the timeout of each check; defaults to 10'),
    sharedFlags.catalog(),
    sharedFlags.output(),
  ],
  action: doctor,
} satisfies CommandDefinition;

type Options = DoctorOptions & OutputOptions;

/** Checks what a run needs, in the cluster or on this machine. Errors fail the command; warnings do not. */
async function doctor(file: string | undefined, options: Options, terminal: Terminal): Promise<ExitCode> {
  checkFlags(file, options);
  const { runDoctor } = await import('../doctor/doctor.ts');
  const { formatFindings } = await import('../doctor/findings.ts');
  const findings = await runDoctor(file, options, toIo(terminal));
  const ok = findings.every(({ status }) => status !== 'error');
  const json = { ok, findings: findings.map(({ mend = null, ...finding }) => ({ ...finding, mend })) };
  if (options.output === 'json') printJson(terminal, json);
  else terminal.stdout.write(formatFindings(findings));
  return ok ? exitCode.success : exitCode.failed;
}

function checkFlags(file: string | undefined, { probe, local, model, input }: DoctorOptions): void {
  if (input && file === undefined) throw InputError.at('--input', 'goes with a workflow file. Give one.');
  if (!probe) return;
  if (!local) throw InputError.at('--probe', "uses this shell's keys and network, and not a pod's. Add --local.");
  if (file === undefined && model === undefined) {
    throw InputError.at('--probe', 'has no model to ask about. Give a workflow file, or --model TYPE/NAME.');
  }
}
