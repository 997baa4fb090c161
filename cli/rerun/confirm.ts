import { createInterface } from 'node:readline/promises';
import { InputError } from '../../core/input/problem.ts';
import type { Terminal } from '../terminal.ts';
import { oneLine } from '../text.ts';
import { mayRun } from './forecast.ts';
import type { Forecast, Foreseen } from './forecast.ts';
import { whyOf } from './print.ts';

const LISTED = 20;

/**
 * Has a person agree to the scripts and the approved steps that may run again. Gives whether there are any, and
 * throws an `InputError` where nobody agrees.
 */
export async function confirm({ steps }: Forecast, { keyboard, stderr, signal }: Terminal): Promise<boolean> {
  const guarded = steps.filter((each) => mayRun(each) && each.effect && each.itemOf === undefined);
  if (guarded.length === 0) return false;
  const more = guarded.length > LISTED ? [`  and ${guarded.length - LISTED} more, which --dry-run lists`] : [];
  const list = [...guarded.slice(0, LISTED).map(describe), ...more].join('\n');
  if (!keyboard) {
    const mend = 'Nothing was run, as there is no terminal to ask on. Add --yes to agree.';
    throw InputError.at('rerun', `these steps may have effects that would be repeated:\n${list}\n${mend}`);
  }
  stderr.write(`These steps may have effects that would be repeated:\n${list}\n`);
  const reader = createInterface({ input: keyboard(), output: stderr });
  const left = new Promise<string>((resolve) => reader.once('close', () => resolve('')));
  const asked = reader.question('Run them again? [y/N] ', { signal }).catch(() => '');
  const answer = await Promise.race([asked, left]);
  reader.close();
  if (/^y(es)?$/i.test(answer.trim())) return true;
  throw InputError.at('rerun', 'it was not confirmed, so nothing was run.');
}

function describe(foreseen: Foreseen): string {
  const { step, effect, outlook } = foreseen;
  const what = effect === 'script' ? 'a script' : 'needed approval';
  return `  ${oneLine(`${step.spec.id} (${what}) ${outlook === 'Run' ? 'runs' : 'may run'}: ${whyOf(foreseen)}`)}`;
}
