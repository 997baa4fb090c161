import type { Mask } from '../mask/mask.ts';
import type { Outcome, Runner } from '../runner/client.ts';
import type { Roots, ScriptOperation } from '../runner/protocol.ts';

/** Where a step's commands and file operations happen: the tool container, or this machine in a local run. */
export interface Sandbox {
  runner: Runner;
  roots: Roots;
  /** What every command gets besides the runner's own variables. */
  env: Record<string, string>;
  mask: Mask;
}

export function scriptIn({ roots, env }: Sandbox, script: string): ScriptOperation {
  return { kind: 'script', script, cwd: roots.workspace, env };
}

/** Runs a script and hands on all that it prints, masked and in the order written. */
export async function runMerged(
  sandbox: Sandbox,
  script: string,
  options: { signal: AbortSignal; onText: (text: string) => void; stdin?: string; timeoutMs?: number },
): Promise<Outcome> {
  const { signal, onText, stdin, timeoutMs } = options;
  const stream = sandbox.mask.stream();
  const operation = { ...scriptIn(sandbox, script), stdin, merge: true };
  const outcome = await sandbox.runner.run(operation, (data) => onText(stream.write(data)), signal, timeoutMs);
  onText(stream.end());
  return outcome;
}
