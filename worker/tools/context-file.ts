import { appendFileSync, writeFileSync } from 'node:fs';
import { getKindInfo } from '../../core/api/step-kinds.ts';
import { tryParseJson } from '../../core/parse/json.ts';
import type { Assignment, DependencyOutput } from '../../core/run/assignment.ts';

/**
 * Writes the `$SKILLWAVE_CONTEXT` file, one output at a time. JSON outputs are embedded as JSON, as conditions see
 * them. They are copied as text, because parsing would round large numbers.
 */
export function writeContextFile(path: string, { step, inputs, dependencies, item, replies }: Assignment): void {
  writeFileSync(path, `{"inputs":${JSON.stringify(inputs)},"steps":{`);
  for (const [at, dependency] of dependencies.entries()) {
    appendFileSync(
      path,
      `${at > 0 ? ',' : ''}${JSON.stringify(dependency.id)}:${formatDependency(dependency, getKindInfo(step).runsScript)}`,
    );
  }
  const rest = [item && `,"item":${item}`, replies?.length && `,"replies":${JSON.stringify(replies)}`];
  appendFileSync(path, `}${rest.filter(Boolean).join('')}}`);
}

function formatDependency({ output, json, phase, message, masked }: DependencyOutput, isForScript: boolean): string {
  // Masking a secret can leave an output that is no longer JSON.
  const isJson = json === true && tryParseJson(output) !== undefined;
  return formatObject([
    // Omitted for a script, so that no program it starts mistakes the mask for the value.
    ['output', masked && isForScript ? undefined : isJson ? output : JSON.stringify(output)],
    ['phase', JSON.stringify(phase ?? 'Succeeded')],
    ['message', message === undefined ? undefined : JSON.stringify(message)],
    ['masked', masked ? 'true' : undefined],
  ]);
}

function formatObject(fields: readonly (readonly [name: string, json: string | undefined])[]): string {
  return `{${fields.flatMap(([name, json]) => (json === undefined ? [] : `${JSON.stringify(name)}:${json}`)).join(',')}}`;
}
