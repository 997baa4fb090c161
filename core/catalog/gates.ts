import { firstSet } from '../environment.ts';
import type { Environment } from '../environment.ts';
import type { Entry } from './catalog.ts';

/** What an entry lacks here, as phrases such as "the variable X". Empty where it can be used. */
export function unmetGates(entry: Entry, env: Environment): string[] {
  const { requiredEnv, requiredEnvAny, missingFiles } = entry.gates;
  const isSet = (name: string): boolean => Object.hasOwn(env, name) && firstSet(env, name) !== undefined;
  const lacks = requiredEnv.filter((name) => !isSet(name)).map((name) => `the variable ${name}`);
  if (requiredEnvAny.length > 0 && !requiredEnvAny.some(isSet)) {
    lacks.push(`${requiredEnvAny.length > 1 ? 'one of the variables' : 'the variable'} ${requiredEnvAny.join(', ')}`);
  }
  return [...lacks, ...missingFiles.map((file) => `the file ${file}`)];
}
