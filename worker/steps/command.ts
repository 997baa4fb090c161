import { isUtf8 } from 'node:buffer';
import type { Reason } from '../../core/api/reasons.ts';
import { backoff } from '../../core/clock.ts';
import { formatBytes, KiB, limits, MiB } from '../../core/limits.ts';
import { checkpointInBackground, StepFailure, type Attempt } from '../attempt/attempt.ts';
import { describeExit, type OutputSink } from '../runner/client.ts';
import { CommandOutput, watchCommandActivity } from '../tools/command-output.ts';
import { HeadAndTail, safeCutPoint } from '../tools/page.ts';
import { toScriptOperation, type Sandbox } from '../tools/shell.ts';

const STREAMED_CHARS = MiB;
const LAST_CHARS = 64 * KiB;

interface StepCommand {
  script: string;
  stdin?: string;
  /** Used in messages and as the activity: `script` or `coding agent`. */
  name: string;
  /** The reason to report if it fails. */
  reason: Reason;
  /** Whether standard output is also streamed to the transcript. If not, it is logged only when the command fails. */
  logsOutput: boolean;
}

interface CommandResult {
  /** Exactly as the command printed it. */
  stdout: string;
  /** Both streams, masked and truncated to one page, for steps that run after this one fails. */
  printed: string;
  /** Builds a failure whose message is `why`, followed by the end of the command's output. */
  failure: (why: string) => StepFailure;
}

/** Runs a script or a coding agent. Standard error is logged to the transcript, and a failure includes both streams. */
export async function runStepCommand(attempt: Attempt, sandbox: Sandbox, command: StepCommand): Promise<CommandResult> {
  const { script, stdin, name, logsOutput } = command;
  const log = new CommandLog(attempt);
  const mask = sandbox.mask.forRecording();
  const streams = { stdout: mask.stream(), stderr: mask.stream() };
  const last = { stdout: new HeadAndTail(0, 500), stderr: new HeadAndTail(0, 1000) };
  const printed = new CommandOutput();
  const record = (channel: keyof typeof streams, text: string): void => {
    last[channel].add(text);
    printed.add(text, channel);
    if (channel === 'stderr' || logsOutput) log.add(text);
  };
  const failure = (why: string): StepFailure => {
    const tails = [last.stderr, last.stdout].map((ends) => ends.text().trim()).filter(Boolean);
    const message = [why, ...tails].join('\n');
    return new StepFailure({ reason: command.reason, message, retryable: true, output: printed.text() });
  };
  const activity = watchCommandActivity(attempt, sandbox.roots.workspace, name);
  const output = Buffer.allocUnsafe(limits.outputBytes);
  let bytes = 0;
  const sink: OutputSink = (data, channel) => {
    activity.onOutput();
    record(channel, streams[channel].write(data));
    if (channel === 'stderr') return undefined;
    data.copy(output, bytes);
    bytes += data.length;
    return bytes > limits.outputBytes ? 'enough' : undefined;
  };
  // The masking stream withholds any trailing text that may be the start of a secret.
  const logAtAbort = (): void => {
    if (!logsOutput) log.add(mask.stream().write(output.subarray(0, bytes)));
    log.close();
  };
  // On abort, the failure is reported before the command exits, and nothing can be logged after that.
  attempt.signal.addEventListener('abort', logAtAbort);
  const clearOutputReader = attempt.setOutputReader(() => printed.text());

  try {
    const outcome = await sandbox.runner.run({ ...toScriptOperation(sandbox, script), stdin }, sink, attempt.signal);
    if (bytes > limits.outputBytes) {
      const message = `The ${name} passes the limit of ${formatBytes(limits.outputBytes)} for a step's output. Print less, or send the rest to standard error or a file.`;
      throw new StepFailure({ reason: 'OutputTooLarge', message, retryable: false, output: printed.text() });
    }
    record('stdout', streams.stdout.end());
    record('stderr', streams.stderr.end());
    const stdout = output.subarray(0, bytes);
    if (outcome.status === 0) {
      if (!isUtf8(stdout)) {
        const message = `The ${name}'s standard output is not UTF-8 text. Pass it through base64 or iconv, or write it to a file.`;
        throw new StepFailure({ reason: 'OutputNotText', message, retryable: false, output: printed.text() });
      }
      // `decodeText` would change the line endings of an output such as a diff.
      return { stdout: stdout.toString(), printed: printed.text(), failure };
    }
    if (!logsOutput) log.add(mask.text(stdout.toString()));
    const memory = outcome.signal === 'SIGKILL' || outcome.status === 137 ? ' It may have run out of memory.' : '';
    const encoding = isUtf8(stdout) ? '' : ' Bytes of its output that are not UTF-8 are shown as \uFFFD.';
    throw failure(`The ${name} ${describeExit(outcome)}.${memory}${encoding}`);
  } finally {
    clearOutputReader();
    attempt.signal.removeEventListener('abort', logAtAbort);
    activity.stop();
    if (!attempt.signal.aborted) log.close();
  }
}

/** Streams output to the transcript, ever less often, as each flush is a write. Past 1 MiB only the end is kept. */
class CommandLog {
  readonly #attempt: Attempt;
  readonly #overflow = new HeadAndTail(0, LAST_CHARS);
  #remaining = STREAMED_CHARS;
  #buffered = '';
  #writes = 0;
  #timer?: NodeJS.Timeout;

  constructor(attempt: Attempt) {
    this.#attempt = attempt;
  }

  add(text: string): void {
    const cut = safeCutPoint(text, this.#remaining);
    this.#buffered += text.slice(0, cut);
    this.#overflow.add(text.slice(cut));
    this.#remaining = cut < text.length ? 0 : this.#remaining - text.length;
    if (this.#buffered === '') return;
    this.#timer ??= setTimeout(() => this.#write(), backoff(1 + Math.floor(this.#writes / 10), 1000, 16_000));
  }

  close(): void {
    if (this.#overflow.isCut) {
      const step = this.#attempt.assignment.step.spec.id;
      const kept = `the first ${formatBytes(STREAMED_CHARS)} and the last ${formatBytes(LAST_CHARS)}`;
      this.#attempt.warn(`The transcript of step "${step}" keeps only ${kept} of what its command printed.`);
      this.#buffered += '\n';
    }
    this.#buffered += this.#overflow.text();
    this.#write();
  }

  #write(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#buffered === '') return;
    checkpointInBackground(this.#attempt, { messages: [{ role: 'log', text: this.#buffered }] });
    this.#buffered = '';
    this.#writes++;
  }
}
