import type { Assignment, Dependency } from '../../core/run/assignment.ts';
import { parseJson } from '../models/json.ts';

/**
 * The text of `$SKILLWAVE_CONTEXT`. What is JSON stands in it as JSON, as a condition sees it. That is copied and not
 * parsed and printed, which would round a large number.
 */
export function contextText({ inputs, dependencies, item, replies }: Assignment): string {
  const steps = objectOf(dependencies.map((dependency) => [dependency.id, stepOf(dependency)]));
  return objectOf([
    ['inputs', JSON.stringify(inputs)],
    ['steps', steps],
    ['item', item],
    ['replies', replies?.length ? JSON.stringify(replies) : undefined],
  ]);
}

function stepOf({ output, json, phase, message }: Dependency): string {
  // Masking a secret can leave an output that is no longer JSON.
  const isJson = json === true && parseJson(output) !== undefined;
  return objectOf([
    ['output', isJson ? output : JSON.stringify(output)],
    ['phase', JSON.stringify(phase ?? 'Succeeded')],
    ['message', message === undefined ? undefined : JSON.stringify(message)],
  ]);
}

function objectOf(fields: readonly (readonly [name: string, json: string | undefined])[]): string {
  return `{${fields.flatMap(([name, json]) => (json === undefined ? [] : `${JSON.stringify(name)}:${json}`)).join(',')}}`;
}
