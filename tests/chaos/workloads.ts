import { createHash } from 'node:crypto';
import type { Random } from '../simulation/random.ts';
import type { Reply, SeenRequest } from '../support/model-server.ts';

interface Task {
  id: string;
  dependsOn: string[];
  turns: number;
  items?: number;
  /** Its output is too long for a record, and goes to a blob. */
  long?: boolean;
  approval?: string;
  tools?: string[];
}

export interface Workload {
  name: string;
  spec: object;
  /**
   * The expected output, computed from the graph. Each step's output hashes those of its dependencies, so this one
   * verifies them all.
   */
  output: string;
  /** The turns of each step and item. */
  turns: Map<string, number>;
}

const MARK = /<<[0-9a-f]{16}>>/g;
const computeMark = (tag: string, marks: string[]) =>
  `<<${createHash('sha256')
    .update([tag, ...marks].join())
    .digest('hex')
    .slice(0, 16)}>>`;

/**
 * Generates a chain, a diamond or a fan, on per-step or shared pods. Some have an approval, a tool container or a
 * budget.
 */
export function generateWorkload(name: string, random: Random): Workload {
  const task = (id: string, ...dependsOn: string[]): Task => ({ id, dependsOn, turns: random.between(1, 3) });
  const shared = random.chance(0.4);
  const first = { ...task('first'), long: random.chance(0.2), ...(random.chance(0.1) && { tools: ['read'] }) };
  const middle = shared
    ? random.pick([
        [task('left', 'first'), task('right', 'first')],
        [{ ...task('each', 'first'), items: random.between(2, 5) }],
      ])!
    : random.chance(0.15)
      ? [task('left', 'first'), task('right', 'first')]
      : [];
  const last = task('last', ...(middle.length > 0 ? middle : [first]).map(({ id }) => id));
  const tasks: Task[] = [first, ...middle, { ...last, ...(random.chance(0.1) && { approval: 'Go on?' }) }];

  const marks = new Map<string, string[]>();
  const turns = new Map<string, number>();
  for (const { id, dependsOn, items, turns: its } of tasks) {
    const ids = items ? Array.from({ length: items }, (_, index) => `${id}:${index}`) : [id];
    const given = dependsOn.flatMap((each) => marks.get(each)!);
    marks.set(
      id,
      ids.map((each) => computeMark(`${name} ${each}`, given)),
    );
    for (const each of ids) turns.set(each, its);
  }
  const steps = tasks.map(({ turns: its, items, long, ...step }) => ({
    ...step,
    description: `Task <${name} ${step.id}${items ? ':{item}' : ''}> takes ${its} turns${long ? ' and is long' : ''}.`,
    forEach: items && JSON.stringify(Array.from({ length: items }, (_, index) => index)),
  }));
  const spec = {
    model: 'openai/test-model',
    pods: shared ? 'Shared' : 'PerStep',
    budget: random.chance(0.3) ? { tokens: 10_000_000 } : undefined,
    defaults: { skillsOnDemand: ['echo_skill', 'pr_review'], retries: 10 },
    steps,
  };
  return { name, spec, turns, output: marks.get('last')![0]! };
}

export function parseTask({ prompt }: SeenRequest) {
  const [, run = '', step = '', turns, long] = /Task <(\S+) (\S+)> takes (\d) turns( and is long)?/.exec(prompt) ?? [];
  return { run, step, turns: Number(turns), long: long !== undefined };
}

/** Reads a skill in each turn but the last, and then answers with a hash of the task and of the outputs that it was shown. */
export function answer(request: SeenRequest): Reply {
  const { run, step, turns, long } = parseTask(request);
  const id = request.turn === 1 ? 'echo_skill' : 'pr_review';
  if (request.turn < turns) return { calls: [{ name: 'read_skill', input: { id } }] };
  return computeMark(`${run} ${step}`, request.prompt.match(MARK) ?? []) + (long ? ' And so on.'.repeat(2000) : '');
}
