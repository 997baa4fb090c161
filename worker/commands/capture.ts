import { isUtf8 } from 'node:buffer';
import { formatBytes, limits } from '../../core/limits.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import { describeEnding, type Sink } from '../runner/client.ts';
import { Ends } from '../tools/page.ts';
import { scriptIn, type Sandbox } from '../tools/sandbox.ts';
import { watchLife } from './life.ts';
import { CommandLog } from './log.ts';

export interface Command {
  script: string;
  stdin?: string;
  /** For messages and progress: `script`, or `coding agent`. */
  name: string;
  /** The reason of its failure. */
  reason: string;
  /** Whether standard output streams to the transcript too. If not, it is logged only where the command fails. */
  logsOutput: boolean;
}

/** Runs the command that is a step's work, and gives its standard output exactly. Standard error is logged. */
export async function capture(attempt: Attempt, sandbox: Sandbox, command: Command): Promise<string> {
  const { script, stdin, name, logsOutput } = command;
  const log = new CommandLog(attempt);
  const streams = { stdout: sandbox.mask.stream(), stderr: sandbox.mask.stream() };
  const last = { stdout: new Ends(0, 500), stderr: new Ends(0, 1000) };
  const note = (channel: keyof typeof streams, text: string): void => {
    last[channel].add(text);
    if (channel === 'stderr' || logsOutput) log.add(text);
  };
  const life = watchLife(attempt, sandbox.roots.workspace, name);
  const output = Buffer.allocUnsafe(limits.outputBytes);
  let bytes = 0;
  const sink: Sink = (data, channel) => {
    life.printed();
    note(channel, streams[channel].write(data));
    if (channel === 'stderr') return undefined;
    data.copy(output, bytes);
    bytes += data.length;
    return bytes > limits.outputBytes ? 'enough' : undefined;
  };

  try {
    const outcome = await sandbox.runner.run({ ...scriptIn(sandbox, script), stdin }, sink, attempt.signal);
    if (bytes > limits.outputBytes) throw tooLarge(name);
    note('stdout', streams.stdout.end());
    note('stderr', streams.stderr.end());
    const printed = output.subarray(0, bytes);
    if (outcome.status === 0) return textOf(printed, name);
    if (!logsOutput) log.add(sandbox.mask.text(printed.toString()));
    const said = [last.stderr, last.stdout].map((ends) => ends.text().trim()).filter(Boolean);
    const memory = outcome.signal === 'SIGKILL' || outcome.status === 137 ? ' It may have run out of memory.' : '';
    throw StepFailure.passing(command.reason, [`The ${name} ${describeEnding(outcome)}.${memory}`, ...said].join('\n'));
  } finally {
    life.stop();
    log.close();
  }
}

function tooLarge(name: string): StepFailure {
  const limit = formatBytes(limits.outputBytes);
  const mend = 'Print less, or send the rest to standard error or a file.';
  return StepFailure.lasting('OutputTooLarge', `The ${name} passes the limit of ${limit} for a step's output. ${mend}`);
}

/** Not `decodeText`, which would change the line endings of an output such as a diff. */
function textOf(bytes: Buffer, name: string): string {
  if (isUtf8(bytes)) return bytes.toString();
  const mend = 'Pass it through base64 or iconv, or write it to a file.';
  throw StepFailure.lasting('OutputNotText', `The ${name}'s standard output is not UTF-8 text. ${mend}`);
}
