import { checkpointInPassing, type Attempt } from '../attempt.ts';
import { watchLife } from '../commands/life.ts';
import { Printed } from '../commands/printed.ts';
import { describeEnding } from '../runner/client.ts';
import { Ends } from '../tools/page.ts';
import { runMerged, type Sandbox } from '../tools/sandbox.ts';
import type { Objection } from './judge.ts';

/** Runs the check with the step's output on its standard input, and logs what it prints. */
export async function verify(
  attempt: Attempt,
  sandbox: Sandbox,
  { script, output, contextWindow }: { script: string; output: string; contextWindow?: number },
): Promise<Objection | undefined> {
  const [printed, last] = [new Printed(contextWindow), new Ends(0, 1000)];
  const life = watchLife(attempt, sandbox.roots.workspace, 'verify');
  const onText = (text: string): void => {
    printed.add(text);
    last.add(text);
    life.printed();
  };
  const forgetOutput = attempt.keepOutput(() => printed.text());
  const outcome = await runMerged(sandbox, script, { signal: attempt.signal, onText, stdin: output }).finally(() => {
    forgetOutput();
    life.stop();
  });
  const ending = describeEnding(outcome);
  const text = printed.text();
  checkpointInPassing(attempt, { messages: [{ role: 'log', text: `verify ${ending}.\n${text}` }] });
  if (outcome.status === 0) return undefined;
  const said = text.trim() === '' ? 'It printed nothing.' : `It printed:\n${text.trimEnd()}`;
  return {
    failure: {
      reason: 'VerifyFailed',
      message: `verify ${ending}. ${last.text()}`.trim(),
      retryable: true,
      output: text,
    },
    feedback: `Your work failed this check, which ${ending}:\n${script.trimEnd()}\n\n${said}\n\nMend the cause, and then answer again.`,
  };
}
