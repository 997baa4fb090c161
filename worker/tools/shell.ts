import { z } from 'zod';
import { describeEnding } from '../runner/client.ts';
import { defineTool, wholeNumber } from './define.ts';
import type { LongResults } from './long-results.ts';
import { runMerged, type Sandbox } from './sandbox.ts';
import type { Tool } from './tool.ts';

const USUAL_SECONDS = 120;
const MOST_SECONDS = 3600;

/** `skills` are the names of the folders in `$SKILLWAVE_SKILLS`. `onOutput` hears that a command is alive. */
export function shellTool(sandbox: Sandbox, results: LongResults, skills: string[], onOutput: () => void): Tool {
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
    async call({ command, timeout = USUAL_SECONDS }, signal) {
      const draft = results.draft();
      const onText = (text: string): void => {
        draft.add(text);
        onOutput();
      };
      const outcome = await runMerged(sandbox, command, { signal, onText, timeoutMs: timeout * 1000 });
      const printed = draft.finish();
      if (outcome.status === 0 && !outcome.timedOut) return { text: printed || '[It succeeded, and printed nothing.]' };
      const ending = outcome.timedOut
        ? `was stopped after ${timeout} s. If it needs longer, give a larger timeout`
        : describeEnding(outcome);
      return { text: `${printed.replace(/(?<=[^\n])$/, '\n')}[The command ${ending}.]`, isError: true };
    },
  });
}
