import { z } from 'zod';
import type { Attempt } from '../attempt/attempt.ts';
import type { Mask } from '../redact/mask.ts';
import { describeExit, type OperationResult, type RunnerClient } from '../runner/client.ts';
import type { SandboxRoots, ScriptOperation } from '../runner/protocol.ts';
import { watchCommandActivity } from './command-output.ts';
import type { LongResults } from './long-results.ts';
import { defineTool, positiveIntegerInput, ToolInterrupted, type Tool, type ToolOutput } from './tool.ts';

/** Where a step's commands and file operations run: the tool container, or this machine in a local run. */
export interface Sandbox {
  runner: RunnerClient;
  roots: SandboxRoots;
  /** Variables that every command gets in addition to the runner's own. */
  env: Record<string, string>;
  mask: Mask;
}

export function toScriptOperation({ roots, env }: Sandbox, script: string): ScriptOperation {
  return { kind: 'script', script, cwd: roots.workspace, env };
}

/** Runs a script, and passes its standard output and error to `onText`, masked and in the order written. */
export async function runMergedScript(
  sandbox: Sandbox,
  script: string,
  options: { signal: AbortSignal; onText: (text: string) => void; stdin?: string; timeoutMs?: number },
): Promise<OperationResult> {
  const { signal, onText, stdin, timeoutMs } = options;
  const stream = sandbox.mask.stream();
  const operation = { ...toScriptOperation(sandbox, script), stdin, merge: true };
  const outcome = await sandbox.runner.run(operation, (data) => onText(stream.write(data)), signal, timeoutMs);
  onText(stream.end());
  return outcome;
}

const DEFAULT_TIMEOUT_SECONDS = 120;
const timeoutInput = positiveIntegerInput.max(3600);

/** `skills` are the folders in `$SKILLWAVE_SKILLS`. Output, file changes or an explicit timeout prevent a stall. */
export function createShellTool(sandbox: Sandbox, results: LongResults, skills: string[], attempt: Attempt): Tool {
  const named = skills.length > 20 ? '' : ` (${skills.join(', ')})`;
  const where = skills.length > 0 ? ` Each skill's files and scripts are in $SKILLWAVE_SKILLS/<skill>${named}.` : '';
  return defineTool({
    name: 'shell',
    description:
      'Runs a command with /bin/sh in the workspace, and gives what it prints. Every call is a new shell with no ' +
      `terminal and no input, and all that it starts ends with it.${where}`,
    effects: 'outside',
    input: {
      command: z.string().min(1),
      timeout: timeoutInput.optional().describe(`In seconds. The default is ${DEFAULT_TIMEOUT_SECONDS}`),
    },
    async call({ command, timeout: own }, signal) {
      const timeout = own ?? DEFAULT_TIMEOUT_SECONDS;
      const result = results.createBuilder();
      const activity = watchCommandActivity(attempt, sandbox.roots.workspace, 'tool shell');
      const onText = (text: string): void => {
        result.add(text);
        activity.onOutput();
      };
      const failed = (ending: string): ToolOutput => ({
        text: `${result.finish().replace(/(?<=[^\n])$/, '\n')}[The command ${ending}.]`,
        isError: true,
      });
      try {
        const running = runMergedScript(sandbox, command, { signal, onText, timeoutMs: timeout * 1000 });
        const outcome = await (own === undefined ? running : attempt.withoutStallTimeout(running));
        if (outcome.timedOut)
          return failed(`was stopped after ${timeout} s. If it needs longer, give a larger timeout`);
        if (outcome.status !== 0) return failed(describeExit(outcome));
        return { text: result.finish() || '[It succeeded, and printed nothing.]' };
      } catch (error) {
        if (!(error instanceof ToolInterrupted)) throw error;
        const advice = 'It may have done a part of its work. If it needs longer, give a timeout';
        return failed(`was interrupted, as ${error.message}. ${advice}`);
      } finally {
        activity.stop();
      }
    },
  });
}
