import { InvalidArgumentError, Option } from 'commander';
import type { LocalPermissions } from '../../client/runs/local-permissions.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { Budget } from '../../core/run/events.ts';

/** Flags that several commands share. Each call creates new Options, so every command has its own. */
export const sharedFlags = {
  output: (): Option[] => [new Option('-o, --output <format>', 'how to print the result').choices(['text', 'json'])],
  workflow: (): Option[] => [
    new Option('--input <name=value>', 'the value of {name}; repeatable').argParser(collectValues),
    new Option('--model <type/name>', 'the model of every agent, such as openai/gpt-4o-mini, ollama/llama3.2 or echo'),
  ],
  goal: (): Option[] => [
    new Option('--goal <text>', 'in place of a file: a goal, which an agent turns into a plan'),
    new Option('--planner <agent>', 'the agent that plans the goal'),
  ],
  catalog: (): Option[] => [
    new Option('--catalog <dir>', 'a catalog or a library of skills, laid over the shipped one; repeatable').argParser(
      collectValues,
    ),
    new Option('--agent-skills-catalog <path>', "agentic-orchestration's folder or file of skills"),
    new Option('--agent-providers-catalog <path>', "agentic-orchestration's folder or file of providers"),
    new Option('--mcp-providers-catalog <path>', "agentic-orchestration's folder or file of MCP servers"),
  ],
  localPermissions: (): Option[] => [
    new Option('--allow-shell', "run models' commands, and files that they wrote, on this machine with your rights"),
    new Option('--secrets <dir>', 'the Secrets that steps name: a folder for each, with a file for each key'),
  ],
  cluster: (): Option[] => [
    new Option('-n, --namespace <name>', "the namespace; the context's by default"),
    new Option('--context <name>', "the kubeconfig's context"),
    new Option('--kubeconfig <file>', 'the kubeconfig, in place of those in KUBECONFIG or ~/.kube/config'),
  ],
  location: (): Option[] => [
    ...sharedFlags.cluster(),
    new Option('--local', 'a run on this machine, under SKILLWAVE_HOME').conflicts([
      'namespace',
      'context',
      'kubeconfig',
    ]),
  ],
  watch: (): Option[] => [
    new Option('-w, --watch', 'show progress until the run ends or waits for a person, and exit with its status'),
  ],
};

/** The parser for a repeatable flag. */
export const collectValues = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function parsePositiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1.');
  return Number(text);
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

/** Rejects the flags that only a local run has a use for. */
export function rejectLocalPermissions({ allowShell, secrets }: LocalPermissions): void {
  if (!allowShell && secrets === undefined) return;
  const flag = allowShell ? '--allow-shell' : '--secrets';
  throw InputError.at(flag, 'is for runs on this machine. Remove it, or add --local.');
}
