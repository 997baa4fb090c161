import { z } from 'zod';
import type { Attempt } from '../attempt.ts';
import { watchLife } from '../commands/life.ts';
import { describeEnding } from '../runner/client.ts';
import { defineTool, wholeNumber } from './define.ts';
import type { LongResults } from './long-results.ts';
import { runMerged, type Sandbox } from './sandbox.ts';
import { Interrupted, type Tool, type ToolOutput } from './tool.ts';

const USUAL_SECONDS = 120;
const MOST_SECONDS = 3600;

/** `skills` are the names of the folders in `$SKILLWAVE_SKILLS`. A command that prints, changes files or is within a time-out of its own, is no stall. */
export function shellTool(sandbox: Sandbox, results: LongResults, skills: string[], attempt: Attempt): Tool {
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
      timeout: wholeNumber.max(MOST_SECONDS).optional().describe(`In seconds. The default is ${USUAL_SECONDS}`),
    },
    async call({ command, timeout: own }, signal) {
      const timeout = own ?? USUAL_SECONDS;
      const draft = results.draft();
      const life = watchLife(attempt, sandbox.roots.workspace, 'tool shell');
      const onText = (text: string): void => {
        draft.add(text);
        life.printed();
      };
      const failed = (ending: string): ToolOutput => ({
        text: `${draft.finish().replace(/(?<=[^\n])$/, '\n')}[The command ${ending}.]`,
        isError: true,
      });
      try {
        const running = runMerged(sandbox, command, { signal, onText, timeoutMs: timeout * 1000 });
        const outcome = await (own === undefined ? running : attempt.excuse(running));
        if (outcome.timedOut)
          return failed(`was stopped after ${timeout} s. If it needs longer, give a larger timeout`);
        if (outcome.status !== 0) return failed(describeEnding(outcome));
        return { text: draft.finish() || '[It succeeded, and printed nothing.]' };
      } catch (error) {
        if (!(error instanceof Interrupted)) throw error;
        return failed(
          `was interrupted, as ${error.message}. It may have done a part of its work. If it needs longer, give a timeout`,
        );
      } finally {
        life.stop();
      }
    },
  });
}
