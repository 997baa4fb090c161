import { describe, expect, it, onTestFinished } from 'vitest';
import { neverReply, setUpLocalCli } from '../support/local.ts';
import { startModelServer, type SeenRequest } from '../support/model-server.ts';

const price = { input: 10, output: 100 };
const agent = { id: 'm', type: 'openai', model: 'scripted', price, maxOutputTokens: 200 };
const ids = ['a', 'b', 'c', 'd', 'e', 'f'];
const steps = ids.map((id) => ({ id, description: `Task <${id}>. ${'Think well. '.repeat(100)}` }));
const getStepId = ({ prompt }: SeenRequest) => /<(\w)>/.exec(prompt)![1]!;

/**
 * A server that bills the most it legitimately can: a token per prompt byte, and replies of the maximum length. It
 * fails the first request of three steps: with a 503, a truncated reply, and an empty reply that uses a retry. It bills
 * the last two.
 */
function billing() {
  const bill = { tokens: 0, usd: 0 };
  const answered: string[] = [];
  const seen = new Set<string>();
  function reply(request: SeenRequest) {
    const id = getStepId(request);
    const isFirst = !seen.has(id);
    seen.add(id);
    if (isFirst && id === 'a') return { status: 503 };
    const usage = { input: Buffer.byteLength(request.text), output: request.body.max_tokens as number };
    bill.tokens += usage.input + usage.output;
    bill.usd += (usage.input * price.input + usage.output * price.output) / 1e6;
    if (isFirst && id === 'b') return { text: 'Half', fault: 'cut' as const };
    if (isFirst && id === 'c') return { text: '', usage };
    answered.push(id);
    return { text: `Done ${id}.`, usage };
  }
  return { bill, answered, reply };
}

describe.each([
  { unit: 'usd', budget: 0.15, raised: '5', pods: 'PerStep' },
  { unit: 'tokens', budget: 7000, raised: 'tokens=100000', pods: 'Shared' },
] as const)('a budget in $unit, on $pods pods', ({ unit, budget, raised, pods }) => {
  it("is never exceeded by the server's own count, blocks the run, and once raised lets it finish with no repeated call", async () => {
    const { bill, answered, reply } = billing();
    const { json, workflow } = await setUpLocalCli(reply);
    const spec = { agents: [agent], defaults: { agent: 'm' }, budget: { [unit]: budget }, pods, steps };

    const blocked = await json('run', workflow(spec));
    expect(blocked).toMatchObject({ status: 3, phase: 'Blocked' });
    expect(blocked.steps).toContainEqual(expect.objectContaining({ health: 'Blocked', reason: 'BudgetSpent' }));
    expect(bill[unit]).toBeLessThanOrEqual(budget);
    expect(bill[unit]).toBeGreaterThan(budget / 2);

    const resumed = await json('resume', blocked.name, '--local', '--budget', raised);
    expect(resumed).toMatchObject({ status: 0, phase: 'Succeeded' });
    expect(answered.toSorted()).toEqual(ids);
    // Of the eight billed replies, the truncated one had no token counts, so the run's cost is unknown.
    expect(resumed.usage.outputTokens).toBe(7 * 200);
    expect(resumed.usage.usd).toBeNull();
    expect(resumed.steps[0].usage.usd).toBeCloseTo(bill.usd / 8, 6);
  });
});

it.each([
  ['answers 503', () => ({ status: 503 })],
  ['hangs', neverReply],
])('finishes on the fallback, at its price, where the first model %s', async (_, reply) => {
  const spare = await startModelServer({ reply: () => 'From the spare.' });
  onTestFinished(() => spare.close());
  const { json, workflow } = await setUpLocalCli(reply);
  const agents = [
    { ...agent, fallback: 'spare' },
    { id: 'spare', type: 'openai', model: 'other', baseUrl: spare.url, price: { input: 1, output: 2 } },
  ];
  const step = { id: 'a', agent: 'm', description: 'Say hello.', stallTimeout: '4s' };
  expect(await json('run', workflow({ agents, steps: [step] }))).toMatchObject({
    status: 0,
    output: 'From the spare.',
    usage: { usd: (10 * 1 + 5 * 2) / 1e6 },
    steps: [{ attempts: 1 }],
    warnings: [expect.stringContaining('"spare" took over')],
  });
});

it('asks a model that hangs again after the stall timeout, in the same attempt', async () => {
  let asked = 0;
  const { json, workflow } = await setUpLocalCli(() => (++asked === 1 ? neverReply() : 'At last.'));
  const step = { id: 'a', agent: 'm', description: 'Say hello.', stallTimeout: '3s' };
  expect(await json('run', workflow({ agents: [agent], steps: [step] }))).toMatchObject({
    output: 'At last.',
    steps: [{ attempts: 1 }],
    warnings: [expect.stringContaining('timed out')],
  });
});
