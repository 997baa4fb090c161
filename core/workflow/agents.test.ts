import { describe, expect, it } from 'vitest';
import { expandPlan } from '../../tests/support/expand.ts';
import { expandText, manifestText, catchInputError, smallCatalog } from '../../tests/support/workflow.ts';

const catalog = () =>
  smallCatalog({
    'agent_providers/all.yaml': `agent_providers:
  - {id: listed, type: openai, model: gpt-4o-mini}
  - {id: priced, type: vllm, model: m, price: {input: 1, output: 2}}
  - {id: local, type: ollama, model: m}
  - {id: first, type: echo, fallback: second}
  - {id: second, type: echo, fallback: local}
  - {id: coder, type: command, command: cat}`,
  });
const run = (spec: object, overrides = {}) => expandText(manifestText(spec), catalog(), overrides);
const one = (fields: object) => ({ steps: [{ id: 'a', agent: 'echo', description: 'Work.', ...fields }] });
const team = one({ agent: 'first', reviewer: 'listed', tools: ['ask', 'delegate'], delegates: ['priced', 'priced'] });

describe('the agents of a step', () => {
  it('are all pinned with their fallbacks, and need no tool container to ask or delegate', () => {
    const { steps, pinned } = run(team);
    expect(steps[0]?.spec).toMatchObject({ reviewer: 'listed', delegates: ['priced'], tools: ['ask', 'delegate'] });
    expect(steps[0]).not.toHaveProperty('toolContainer');
    expect([...pinned.agents.keys()].toSorted()).toEqual(['first', 'listed', 'local', 'priced', 'second']);
  });

  it('all take --model, and its price in place of their own', () => {
    const { pinned, warnings } = run(team, { model: 'openai/gpt-4o-mini' });
    const models = [...pinned.agents.values()].map(({ model, price }) => `${model} ${price?.input}`);
    expect(models).toEqual(Array(5).fill('gpt-4o-mini 0.15'));
    expect(warnings).toEqual([expect.stringContaining('The price of agent "priced" is that of another model')]);
  });

  it('keep a price where --model names the model that it is for', () => {
    expect(run(team, { model: 'vllm/m' }).pinned.agents.get('priced')?.price).toEqual({ input: 1, output: 2 });
  });

  it.each([
    [one({ reviewer: 'lisetd' }), 'Did you mean "listed"?'],
    [one({ reviewer: 'coder' }), 'as a reviewer, which must be a model'],
    [one({ tools: ['delegate'], delegates: ['coder'] }), 'as a delegate, which must be a model'],
    [one({ delegates: ['listed'] }), 'Add delegate to its tools.'],
    [one({ agent: 'coder', tools: ['delegate'] }), 'can\'t have the tool "delegate"'],
    [{ ...one({}), agents: [{ id: 'x', fallback: 'lisetd' }] }, 'which is not an agent. Did you mean "listed"?'],
    [{ ...one({}), agents: [{ id: 'x', fallback: 'x' }] }, 'in the cycle x → x'],
    [{ ...one({ agent: 'first' }), agents: [{ id: 'local', fallback: 'first' }] }, 'local → first → second → local'],
    [{ ...one({}), agents: [{ id: 'x', fallback: 'coder' }] }, 'falls back on the coding agent'],
    [{ ...one({}), agents: [{ id: 'x', rateLimit: {} }] }, 'give requestsPerMinute, tokensPerMinute or both'],
    [{ ...one({}), agents: [{ id: 'x', type: 'command', command: 'c', fallback: 'echo' }] }, 'fallback does not reach'],
  ])('are refused in %j', (spec, message) => {
    expect(catchInputError(() => run(spec))).toContain(message);
  });
});

describe('a budget', () => {
  const budget = { usd: 1 };

  it.each([
    one({ agent: 'local' }),
    one({ agent: 'first' }),
    one({ reviewer: 'local' }),
    one({ tools: ['delegate'], delegates: ['local'] }),
    { goal: 'Win.', planner: 'local' },
    { goal: 'Win.', planner: 'listed', defaults: { agent: 'local' } },
    { goal: 'Win.', planner: 'listed', defaults: { reviewer: 'local' } },
  ])('in dollars refuses the model without a price in %j, and one in tokens does not', (spec) => {
    expect(catchInputError(() => run({ ...spec, budget }))).toMatch(
      /ollama\/m of agent "local"\. Give the agent "price: \{input/,
    );
    expect(run({ ...spec, budget: { tokens: 9 } }).policy).toEqual({ budget: { tokens: 9 } });
  });

  it.each([budget, { tokens: 9 }])('of %j refuses a coding agent', (limit) => {
    expect(catchInputError(() => run({ ...one({ agent: 'coder' }), budget: limit }))).toContain(
      'the coding agent "coder"',
    );
  });

  it("hides agents whose cost it can't count from the planner, and names them", () => {
    const { pinned, warnings, spec, snapshot } = run({ goal: 'Win.', planner: 'listed', budget });
    expect([...pinned.agents.keys()].toSorted()).toEqual(['echo', 'listed', 'priced']);
    expect(warnings).toEqual([expect.stringMatching(/not offered these agents.*: (\w+(, |\.$)){4}/)]);
    const plan = JSON.stringify({
      summary: '',
      steps: [{ id: 'a', agent: 'local', description: 'Do.', dependsOn: [] }],
    });
    expect(catchInputError(() => expandPlan(spec, plan, pinned, snapshot.pin.digest))).toContain('the agent "local"');
  });

  it('explains how to write a dollar amount', () => {
    expect(catchInputError(() => run({ ...one({}), budget: { usd: '$5' } }))).toContain('without quotes or a unit');
  });

  it.each([{}, { usd: 0 }, { tokens: 1.5 }, 5])('of %j is refused', (limit) => {
    expect(catchInputError(() => run({ ...one({}), budget: limit }))).toMatch(/^w\.yaml:\d+:\d+: spec\.budget/);
  });
});
