import { count } from '../../core/input/text.ts';
import type { StepSummary } from '../../core/run/summary.ts';
import type { Terminal } from '../terminal.ts';
import { durationOf, oneLine } from './display.ts';
import type { Display } from './display.ts';

/** One plain line for each change, for logs and pipes. */
export function linesOf(name: string, { stderr }: Terminal): Display {
  const said = new Map<string, string>();
  const say = (key: string, line: string | undefined): void => {
    if (line === undefined || said.get(key) === line) return;
    said.set(key, line);
    stderr.write(`${line}\n`);
  };
  return {
    show({ phase, message, steps, waves }) {
      if (phase === 'Pending') say('', message && `${name}: pending: ${oneLine(message)}`);
      else if (steps.length > 0) say('', `${name}: ${count(steps.length, 'step')} in ${count(waves.length, 'wave')}`);
      for (const step of waves.flatMap((wave) => wave.steps)) {
        const news = newsOf(step);
        say(step.id, news && `wave ${step.wave}: ${step.id} ${news}`);
      }
    },
    close() {},
  };
}

function newsOf(step: StepSummary): string | undefined {
  const { phase, health, attempts, reason, message = '' } = step;
  switch (phase) {
    case 'Pending':
      return undefined;
    case 'Running':
      if (health === 'Blocked') return `is blocked: ${oneLine(message)}`;
      return reason === undefined ? 'started' : `is tried again, after: ${oneLine(message)}`;
    case 'Succeeded':
      return `succeeded in ${durationOf(step)}`;
    case 'Failed':
      return `failed (${reason})${attempts > 1 ? ` in attempt ${attempts}` : ''}`;
    case 'Skipped':
    case 'Cancelled':
      return `was ${phase.toLowerCase()}`;
  }
}
