import type { Tool } from '../tools/tool.ts';
import { MASKED, type Mask } from './mask.ts';

const REFUSAL =
  `The call was not made: it has ${MASKED}, which stands for a secret that you are not shown, and would be used as ` +
  'those letters. To change a file that has a secret, replace only the text beside it. In a command, use the ' +
  'variable that holds the secret.';

/** The tool, which refuses a call that has a mask in place of a secret. */
export function refusingMasks(tool: Tool, mask: Mask): Tool {
  return {
    ...tool,
    call: (input, ...rest) =>
      mask.isIn(JSON.stringify(input ?? ''))
        ? Promise.resolve({ text: REFUSAL, isError: true })
        : tool.call(input, ...rest),
  };
}
