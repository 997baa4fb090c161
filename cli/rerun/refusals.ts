import { InputError } from '../../core/input/problem.ts';
import { hint } from '../runs/next.ts';
import type { StoredRun } from '../runs/runs.ts';

export function stillAtWork(past: StoredRun): InputError {
  const mend = `Wait until it ends, or stop it with: ${hint(past, 'cancel')}`;
  return InputError.at(`run ${past.name}`, `is still at work, so its steps would be paid for twice. ${mend}`);
}
