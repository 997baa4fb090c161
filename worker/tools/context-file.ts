import { appendFileSync, writeFileSync } from 'node:fs';
import { tryParseJson } from '../../core/parse/json.ts';
import type { Assignment, DependencyOutput } from '../../core/run/assignment.ts';

/**
 * Writes `$SKILLWAVE_CONTEXT`, one output at a time. What is JSON stands in it as JSON, as a condition sees it. That is copied and not
 * parsed and printed, which would round a large number.
 */
export function writeContextFile(path: string, { step, inputs, dependencies, item, replies }: Assignment): void {
  writeFileSync(path, `{"inputs":${JSON.stringify(inputs)},"steps":{`);
  for (const [at, dependency] of dependencies.entries()) {
    appendFileSync(
      path,
      `${at > 0 ? ',' : ''}${JSON.stringify(dependency.id)}:${formatDependency(dependency, step.work.kind === 'script')}`,
    );
  }
  const rest = [item && `,"item":${item}`, replies?.length && `,"replies":${JSON.stringify(replies)}`];
  appendFileSync(path, `}${rest.filter(Boolean).join('')}}`);
}

function formatDependency({ output, json, phase, message, masked }: DependencyOutput, isForScript: boolean): string {
  // Masking a secret can leave an output that is no longer JSON.
  const isJson = json === true && tryParseJson(output) !== undefined;
  return formatObject([
    // A program that the script starts must not take a mask for the value either.
    ['output', masked && isForScript ? undefined : isJson ? output : JSON.stringify(output)],
    ['phase', JSON.stringify(phase ?? 'Succeeded')],
    ['message', message === undefined ? undefined : JSON.stringify(message)],
    ['masked', masked ? 'true' : undefined],
  ]);
}

function formatObject(fields: readonly (readonly [name: string, json: string | undefined])[]): string {
  return `{${fields.flatMap(([name, json]) => (json === undefined ? [] : `${JSON.stringify(name)}:${json}`)).join(',')}}`;
}
