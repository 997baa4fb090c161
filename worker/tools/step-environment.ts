import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { getKindInfo } from '../../core/api/step-kinds.ts';
import { findUnmetGates, type Skill } from '../../core/catalog/catalog.ts';
import { getFirstEnv } from '../../core/environment.ts';
import { formatBytes, KiB } from '../../core/limits.ts';
import { tryParseJson } from '../../core/parse/json.ts';
import { toInputVariable } from '../../core/parse/placeholders.ts';
import type { Assignment, DependencyOutput } from '../../core/run/assignment.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import type { StepContext } from '../context/step-context.ts';
import { readSecret, withoutWorkerVariables, WORKER_SECRET } from '../redact/known-secrets.ts';
import { dialRunner, spawnRunner } from '../runner/client.ts';
import type { Workspace } from '../workspace/workspace.ts';
import type { Sandbox } from './shell.ts';
import { buildSkillVariables, writeSkills } from './skill-files.ts';

/** A step's files and the runner that works on them. Close the runner when the step ends. */
export interface StepEnvironment extends Sandbox {
  /** Absent if the run has no workspace. The folder then starts empty, and nothing in it is kept. */
  workspace?: Workspace;
  /** The skills that were written to disk. */
  skills: Skill[];
}

/** The worker writes to the shared folder only here, before any command can have put a symlink there. */
export async function openStepEnvironment(context: StepContext): Promise<StepEnvironment> {
  const { attempt, catalog, mask, keys } = context;
  const { assignment } = attempt;
  const folder = getFirstEnv(attempt.env, 'SKILLWAVE_WORK_DIR');
  if (!folder)
    throw StepFailure.permanent('WorkDirMissing', 'SKILLWAVE_WORK_DIR is not set, so the step has no folder.');
  const roots = { workspace: join(folder, 'workspace'), skills: join(folder, 'skills') };
  const contextFile = join(folder, 'context.json');
  const env = {
    ...buildInputVariables(attempt),
    ...buildSecretVariables(context),
    SKILLWAVE_WORKSPACE: roots.workspace,
    SKILLWAVE_SKILLS: roots.skills,
    SKILLWAVE_CONTEXT: contextFile,
  };

  const inPod = attempt.env.SKILLWAVE_RUNNER === 'socket';
  const runner = inPod
    ? await dialRunner(join(folder, 'runner.sock'), attempt)
    : spawnRunner(withoutWorkerVariables(attempt.env, keys));
  try {
    const workspace =
      assignment.workspace && (await (await import('../workspace/workspace.ts')).openWorkspace(attempt, mask));
    mkdirSync(roots.workspace, { recursive: true });
    const { skills: attached, skillsOnDemand } = assignment.step.spec;
    const skills = [...new Set([...attached, ...skillsOnDemand])]
      .flatMap((id) => catalog.skills.get(id) ?? [])
      .filter((skill) => findUnmetGates(skill, attempt.env).length === 0);
    writeSkills(roots.skills, catalog, skills);
    writeContextFile(contextFile, assignment);
    const ofSkills = buildSkillVariables(roots.skills, catalog, skills, (message) => attempt.warn(message));
    return { runner, roots, env: { ...ofSkills, ...env }, mask, workspace, skills };
  } catch (error) {
    runner.close();
    throw error;
  }
}

/** Linux can't start a program with a larger variable. */
const MAX_VARIABLE_BYTES = 128 * KiB;

/** Returns a variable for each key of the step's Secrets. If two Secrets have the same key, the later one wins. */
export function buildSecretVariables({ attempt, keys }: Pick<StepContext, 'attempt' | 'keys'>): Record<string, string> {
  const { spec, toolContainer } = attempt.assignment.step;
  const refused = (why: string): StepFailure =>
    StepFailure.permanent('SecretRefused', `Step "${spec.id}" ${why}. Give it a Secret with a key of its own.`);
  const variables = new Map<string, string>();
  for (const name of toolContainer?.secrets ?? []) {
    if (name === WORKER_SECRET) throw refused(`names the Secret ${name}, which is reserved for the worker`);
    const secret = readSecret(attempt.env, name);
    if (!secret) {
      const advice = `Create it in the Workflow's namespace, or for a local run give --secrets a folder with ${name}/KEY files.`;
      const message = `Step "${spec.id}" names the Secret ${name}, which is missing or empty. ${advice}`;
      throw StepFailure.permanent('SecretMissing', message);
    }
    for (const [key, value] of secret) {
      const held = keys.findKeyIn(value ?? '');
      if (held) throw refused(`names the Secret ${name}, whose ${key} holds the agents' key ${held}`);
      const why =
        value === undefined ? 'it is not UTF-8 text. Save it as UTF-8, or in base64' : validateVariable(key, value);
      if (why) attempt.warn(`The key ${key} of the Secret ${name} is left out: ${why}.`);
      else variables.set(key, value ?? '');
      if (!why && value && !value.includes('\n') && value !== value.trim()) {
        attempt.warn(
          `The key ${key} of the Secret ${name} starts or ends with white space, which is kept. Remove it if it is not part of the value.`,
        );
      }
    }
  }
  return Object.fromEntries(variables);
}

/** Returns `INPUT_<NAME>` for each input that fits in a variable. */
function buildInputVariables(attempt: Attempt): Record<string, string> {
  const variables = new Map<string, string>();
  for (const [input, value] of Object.entries(attempt.assignment.inputs)) {
    const name = toInputVariable(input);
    const why = validateVariable(name, value);
    if (why) attempt.warn(`The input "${input}" is not in $${name}: ${why}. Read it from the file $SKILLWAVE_CONTEXT.`);
    else variables.set(name, value);
  }
  return Object.fromEntries(variables);
}

function validateVariable(name: string, value: string): string | undefined {
  if (!/^[A-Za-z_]\w*$/.test(name)) return "a variable's name has only letters, digits and _";
  if (value.includes('\0')) return 'it holds a NUL character';
  const fits = Buffer.byteLength(`${name}=${value}`) < MAX_VARIABLE_BYTES;
  return fits ? undefined : `a variable holds at most ${formatBytes(MAX_VARIABLE_BYTES)}`;
}

/** Writes `$SKILLWAVE_CONTEXT`, one output at a time. JSON outputs are embedded unparsed, to keep numbers exact. */
export function writeContextFile(path: string, { step, inputs, dependencies, item, replies }: Assignment): void {
  writeFileSync(path, `{"inputs":${JSON.stringify(inputs)},"steps":{`);
  for (const [at, dependency] of dependencies.entries()) {
    const json = formatDependency(dependency, getKindInfo(step).runsScript);
    appendFileSync(path, `${at > 0 ? ',' : ''}${JSON.stringify(dependency.id)}:${json}`);
  }
  const rest = [item && `,"item":${item}`, replies?.length && `,"replies":${JSON.stringify(replies)}`];
  appendFileSync(path, `}${rest.filter(Boolean).join('')}}`);
}

function formatDependency({ output, json, phase, message, masked }: DependencyOutput, isForScript: boolean): string {
  // Masking a secret can leave an output that is no longer JSON.
  const isJson = json === true && tryParseJson(output) !== undefined;
  const rest = JSON.stringify({ phase: phase ?? 'Succeeded', message, masked: masked || undefined });
  // A script gets no masked output, so that no program it starts mistakes the mask for the value.
  if (masked && isForScript) return rest;
  return `{"output":${isJson ? output : JSON.stringify(output)},${rest.slice(1)}`;
}
