import { InvalidArgumentError, Option } from 'commander';
import type { LocalPermissions } from '../../client/runs/local-permissions.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { Budget } from '../../core/run/events.ts';

/** Flags that several commands share. Each call creates new Options, so every command has its own. */
export const sharedFlags = {
  output: (): Option[] => [new Option('-o, --output <format>', 'the output format').choices(['text', 'json'])],
  workflow: (): Option[] => [
    repeatableFlag('--input <name=value>', 'set the input {name}; repeatable'),
    new Option(
      '--model <type/name>',
      'use this model for every agent, such as openai/gpt-4o-mini, ollama/llama3.2 or echo',
    ),
  ],
  goal: (): Option[] => [
    new Option('--goal <text>', 'a goal for an agent to plan, instead of a workflow file'),
    new Option('--planner <agent>', 'the agent that plans the goal'),
  ],
  catalog: (): Option[] => [
    repeatableFlag('--catalog <dir>', 'a catalog or skills folder that overrides the built-in catalog; repeatable'),
    new Option('--agent-skills-catalog <path>', "agentic-orchestration's folder or file of skills"),
    new Option('--agent-providers-catalog <path>', "agentic-orchestration's folder or file of providers"),
    new Option('--mcp-providers-catalog <path>', "agentic-orchestration's folder or file of MCP servers"),
  ],
  localPermissions: (): Option[] => [
    new Option('--allow-shell', 'let models run commands, and files that they wrote, on this machine as you'),
    new Option('--secrets <dir>', 'read Secrets from here: a folder for each Secret, with a file for each key'),
  ],
  cluster: (): Option[] => [
    new Option('-n, --namespace <name>', "the namespace; defaults to the context's"),
    new Option('--context <name>', 'the kubeconfig context to use'),
    new Option('--kubeconfig <file>', 'the kubeconfig file, instead of KUBECONFIG or ~/.kube/config'),
  ],
  location: (): Option[] => [...sharedFlags.cluster(), localFlag('use the runs on this machine, in SKILLWAVE_HOME')],
  watch: (): Option[] => [
    new Option('-w, --watch', 'show progress until the run ends or waits for a person, and exit with its status'),
  ],
};

export const repeatableFlag = (flags: string, description: string): Option =>
  new Option(flags, description).argParser((value, earlier?: string[]) => [...(earlier ?? []), value]);

export const localFlag = (description: string): Option =>
  new Option('--local', description).conflicts(['namespace', 'context', 'kubeconfig']);

export function integerFlag(flags: string, description: string): Option {
  return new Option(flags, description).argParser((text) => {
    if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1.');
    return Number(text);
  });
}

const BUDGET_FORMS = "Give the new total as 5, '$5', usd=5, tokens=200000, or usd=5,tokens=200000.";
const DOLLARS = /^(?:usd=)?\$?(\d+(?:\.\d+)?|\.\d+)$/;
const TOKENS = /^tokens=(\d{1,15})$/;

/** Parses the values of `--budget`. Throws an `InputError`. */
export function parseBudget(values: readonly string[]): Budget {
  const budget: Budget = {};
  for (const value of values) {
    const invalid = (what: string): InputError => InputError.at('--budget', `"${value}" ${what}. ${BUDGET_FORMS}`);
    if (!value.trim()) throw invalid('is blank, as $5 is in a shell without single quotes');
    if (/\d,\d/.test(value)) throw invalid('has a comma in a number');
    for (const part of value.trim().split(/\s*,\s*|\s+/)) {
      const unit = TOKENS.test(part) ? 'tokens' : 'usd';
      const amount = Number((unit === 'tokens' ? TOKENS : DOLLARS).exec(part)?.[1]);
      if (!Number.isFinite(amount)) throw invalid('is not a valid budget');
      if (amount === 0) throw invalid('allows nothing');
      if (budget[unit] !== undefined) throw invalid(`gives ${unit} a second time`);
      budget[unit] = amount;
    }
  }
  return budget;
}

/** Throws an `InputError` for the first of these flags that was given. `names` are their keys in `options`. */
export function rejectFlags<T>(options: T, names: readonly (keyof T & string)[], message: string): void {
  const given = names.find((name) => options[name] !== undefined && options[name] !== false);
  if (given) throw InputError.at(`--${given.replaceAll(/[A-Z]/g, '-$&').toLowerCase()}`, message);
}

export function rejectLocalPermissions(options: LocalPermissions): void {
  rejectFlags(options, ['allowShell', 'secrets'], 'is for runs on this machine. Remove it, or add --local.');
}
