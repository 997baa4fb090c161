import { isUtf8 } from 'node:buffer';
import { formatBytes, limits } from '../../core/limits.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import { describeEnding, type Sink } from '../runner/client.ts';
import { Ends } from '../tools/page.ts';
import { scriptIn, type Sandbox } from '../tools/sandbox.ts';
import { watchLife } from './life.ts';
import { CommandLog } from './log.ts';
import { Printed } from './printed.ts';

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

export interface Captured {
  /** Exactly as it was printed. */
  stdout: string;
  /** Both streams, masked and cut to a page, for a step that goes on after this one has failed. */
  printed: string;
  /** A failure for this command, whose message is `why` and then what it printed last. */
  failure: (why: string) => StepFailure;
}

/** Runs the command that is a step's work. Standard error is logged, and a failure carries both streams. */
export async function capture(attempt: Attempt, sandbox: Sandbox, command: Command): Promise<Captured> {
  const { script, stdin, name, logsOutput } = command;
  const log = new CommandLog(attempt);
  const mask = sandbox.mask.forRecords();
  const streams = { stdout: mask.stream(), stderr: mask.stream() };
  const last = { stdout: new Ends(0, 500), stderr: new Ends(0, 1000) };
  const printed = new Printed();
  const note = (channel: keyof typeof streams, text: string): void => {
    last[channel].add(text);
    printed.add(text, channel);
    if (channel === 'stderr' || logsOutput) log.add(text);
  };
  const failure = (why: string): StepFailure => {
    const said = [last.stderr, last.stdout].map((ends) => ends.text().trim()).filter(Boolean);
    const message = [why, ...said].join('\n');
    return new StepFailure({ reason: command.reason, message, retryable: true, output: printed.text() });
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
  // A stream holds back what may be the start of a secret.
  const logAtAbort = (): void => {
    if (!logsOutput) log.add(mask.stream().write(output.subarray(0, bytes)));
    log.close();
  };
  // The attempt's failure is reported before the command has ended, and nothing is recorded after that.
  attempt.signal.addEventListener('abort', logAtAbort);
  const forgetOutput = attempt.keepOutput(() => printed.text());

  try {
    const outcome = await sandbox.runner.run({ ...scriptIn(sandbox, script), stdin }, sink, attempt.signal);
    if (bytes > limits.outputBytes) throw tooLarge(name, printed.text());
    note('stdout', streams.stdout.end());
    note('stderr', streams.stderr.end());
    const stdout = output.subarray(0, bytes);
    if (outcome.status === 0) {
      if (!isUtf8(stdout)) throw notText(name, printed.text());
      // Not `decodeText`, which would change the line endings of an output such as a diff.
      return { stdout: stdout.toString(), printed: printed.text(), failure };
    }
    if (!logsOutput) log.add(mask.text(stdout.toString()));
    const memory = outcome.signal === 'SIGKILL' || outcome.status === 137 ? ' It may have run out of memory.' : '';
    const encoding = isUtf8(stdout) ? '' : ' Bytes of its output that are not UTF-8 are shown as \uFFFD.';
    throw failure(`The ${name} ${describeEnding(outcome)}.${memory}${encoding}`);
  } finally {
    forgetOutput();
    attempt.signal.removeEventListener('abort', logAtAbort);
    life.stop();
    if (!attempt.signal.aborted) log.close();
  }
}

function tooLarge(name: string, output: string): StepFailure {
  const limit = formatBytes(limits.outputBytes);
  const message = `The ${name} passes the limit of ${limit} for a step's output. Print less, or send the rest to standard error or a file.`;
  return new StepFailure({ reason: 'OutputTooLarge', message, retryable: false, output });
}

function notText(name: string, output: string): StepFailure {
  const message = `The ${name}'s standard output is not UTF-8 text. Pass it through base64 or iconv, or write it to a file.`;
  return new StepFailure({ reason: 'OutputNotText', message, retryable: false, output });
}
