// What a step's commands find in their environment.
import type { Environment } from '../../core/environment.ts';
import { formatBytes, KiB } from '../../core/limits.ts';
import { inputVariable } from '../../core/workflow/placeholders.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import type { AgentKeys } from '../mask/agent-keys.ts';
import { WORKER_SECRET } from '../mask/known.ts';
import { readSecret } from '../secrets.ts';
import type { Setting } from '../setting.ts';

/** Linux starts no program with a larger variable. */
const VARIABLE_BYTES = 128 * KiB;

/** The keys of the step's Secrets. Where two have the same key, the later one wins. */
export function secretVariables({ attempt, keys }: Pick<Setting, 'attempt' | 'keys'>): Record<string, string> {
  const { spec, toolContainer } = attempt.assignment.step;
  const refused = (why: string): StepFailure =>
    StepFailure.lasting('SecretRefused', `Step "${spec.id}" ${why}. Give it a Secret with a key of its own.`);
  const variables = new Map<string, string>();
  for (const name of toolContainer?.secrets ?? []) {
    if (name === WORKER_SECRET) throw refused(`names the Secret ${name}, which is the worker's alone`);
    const secret = readSecret(attempt.env, name);
    if (!secret) {
      const mend = `Create it in the Workflow's namespace, or for a local run give --secrets a folder with ${name}/KEY files.`;
      throw StepFailure.lasting(
        'SecretMissing',
        `Step "${spec.id}" names the Secret ${name}, which is missing or empty. ${mend}`,
      );
    }
    for (const [key, value] of secret) {
      const held = keys.foundIn(value ?? '');
      if (held) throw refused(`names the Secret ${name}, whose ${key} holds the agents' key ${held}`);
      const why =
        value === undefined ? 'it is not UTF-8 text. Save it as UTF-8, or in base64' : whyNoVariable(key, value);
      if (why) attempt.warn(`The key ${key} of the Secret ${name} is left out: ${why}.`);
      else variables.set(key, value ?? '');
      if (!why && value && !value.includes('\n') && value !== value.trim()) {
        attempt.warn(
          `The key ${key} of the Secret ${name} starts or ends with white space, which is kept. Remove it if it is no part of the value.`,
        );
      }
    }
  }
  return Object.fromEntries(variables);
}

/** `$INPUT_<NAME>` for each input that a variable can hold. */
export function inputVariables(attempt: Attempt): Record<string, string> {
  const variables = new Map<string, string>();
  for (const [input, value] of Object.entries(attempt.assignment.inputs)) {
    const name = inputVariable(input);
    const why = whyNoVariable(name, value);
    if (why) attempt.warn(`The input "${input}" is not in $${name}: ${why}. Read it from the file $SKILLWAVE_CONTEXT.`);
    else variables.set(name, value);
  }
  return Object.fromEntries(variables);
}

function whyNoVariable(name: string, value: string): string | undefined {
  if (!/^[A-Za-z_]\w*$/.test(name)) return "a variable's name has only letters, digits and _";
  if (value.includes('\0')) return 'it holds a NUL character';
  const fits = Buffer.byteLength(`${name}=${value}`) < VARIABLE_BYTES;
  return fits ? undefined : `a variable holds at most ${formatBytes(VARIABLE_BYTES)}`;
}

/** For a local run: the user's environment, less Skillwave's settings and the agents' keys under any name. */
export function localVariables(env: Environment, keys: AgentKeys): Environment {
  const isWithheld = (name: string, value = ''): boolean =>
    name.startsWith('SKILLWAVE_') || keys.isVariable(name) || keys.foundIn(value) !== undefined;
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => !isWithheld(name, value)));
}
