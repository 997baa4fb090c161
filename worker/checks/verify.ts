import { checkpointInBackground, type Attempt } from '../attempt/attempt.ts';
import { describeExit } from '../runner/client.ts';
import { CommandOutput, watchCommandActivity } from '../tools/command-output.ts';
import { HeadAndTail } from '../tools/page.ts';
import { runMergedScript, type Sandbox } from '../tools/shell.ts';
import type { CheckFailure } from './answer.ts';

/** Runs the `verify` script with the step's output on standard input, and logs what it prints. */
export async function runVerifyScript(
  attempt: Attempt,
  sandbox: Sandbox,
  { script, output, contextWindow }: { script: string; output: string; contextWindow?: number },
): Promise<CheckFailure | undefined> {
  const [printed, last] = [new CommandOutput(contextWindow), new HeadAndTail(0, 1000)];
  const activity = watchCommandActivity(attempt, sandbox.roots.workspace, 'verify');
  const onText = (text: string): void => {
    printed.add(text);
    last.add(text);
    activity.onOutput();
  };
  const clearOutputReader = attempt.setOutputReader(() => printed.text());
  const running = runMergedScript(sandbox, script, { signal: attempt.signal, onText, stdin: output });
  const outcome = await running.finally(() => {
    clearOutputReader();
    activity.stop();
  });
  const ending = describeExit(outcome);
  const text = printed.text();
  checkpointInBackground(attempt, { messages: [{ role: 'log', text: `verify ${ending}.\n${text}` }] });
  if (outcome.status === 0) return undefined;
  const report = text.trim() === '' ? 'It printed nothing.' : `It printed:\n${text.trimEnd()}`;
  const message = `verify ${ending}. ${last.text()}`.trim();
  return {
    failure: { reason: 'VerifyFailed', message, retryable: true, output: text },
    feedback: `Your work failed this check, which ${ending}:\n${script.trimEnd()}\n\n${report}\n\nMend the cause, and then answer again.`,
  };
}
