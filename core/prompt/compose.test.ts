import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { promptInput, skillMd, type PromptOptions } from '../../tests/support/prompt.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { loadCatalogFolder } from '../catalog/load/folder.ts';
import { composePrompt } from './compose.ts';
import { GatedSkillError } from './skills.ts';
import { estimateTokens } from './tokens.ts';

const entry = (id: string, body: string, more: object = {}) => ({
  [`agent_skills/${id}.yaml`]: stringify({ id, description: `Does ${id}.`, content: { body }, ...more }),
});
const folder = (id: string, body?: string, description?: string) => ({
  [`agent_skills/${id}/SKILL.md`]: skillMd(id, body, description),
});
const compose = (files: Record<string, string>, options: PromptOptions) =>
  composePrompt(promptInput(loadCatalogFolder(scratch(files)), options));
const toIds = (skills: { id: string }[]) => skills.map(({ id }) => id);

describe('injection', () => {
  it('gives a step without skills its description and nothing else', () => {
    expect(compose({}, {})).toEqual({
      prompt: { system: '', user: 'Say hello.', complexity: 'simple', loaded: [] },
      skills: [],
      omittedOutputs: [],
      readable: [],
      warnings: [],
    });
  });

  it('orders an imported step as description, skills, previous output, with each skill once', () => {
    const files = { ...entry('a', 'Alpha.\n'), ...entry('b', 'Beta.', { inject: { heading: '## Own' } }) };
    const { prompt, skills, readable } = compose(files, {
      skills: ['b', 'a', 'b'],
      dependencyOutputs: 'Previous',
      dependencies: [{ id: 'first', output: ' Earlier.\n' }],
      expectedOutput: 'A greeting.',
    });
    expect(prompt.user).toBe(
      'Say hello.\n\n---\n## Attached skills\n## Own\n\nBeta.\n\n## a (skill)\n\nAlpha.' +
        '\n\n---\n## Previous step output (for continuity)\nEarlier.\n\n---\n## Expected output\nA greeting.',
    );
    expect(toIds(skills)).toEqual(['b', 'a']);
    expect(readable).toEqual([]);
  });

  it.each([
    ['agent_skills/a.yaml', 'a/text.md'],
    ['agent_skills/a/a.yaml', 'text.md'],
  ])('adds nothing to the entry %s for its own content.file', (path, file) => {
    const files = { [path]: stringify({ id: 'a', content: { file } }), 'agent_skills/a/text.md': 'Alpha.' };
    const { prompt, readable } = compose(files, { skills: ['a'] });
    expect(prompt.user).toBe('Say hello.\n\n---\n## Attached skills\n## a (skill)\n\nAlpha.');
    expect(readable).toEqual([]);
    const more = compose({ ...files, 'agent_skills/a/notes.md': 'Notes.' }, { skills: ['a'] });
    expect(more.prompt.user).toMatch(/\n- Read if needed, from a: \.\/: notes\.md$/);
  });

  it.each([
    ['task_description', false, true],
    ['backstory', true, false],
    ['both', true, true],
  ])('injects a skill with the target %s there', (target, inSystem, inTask) => {
    const { prompt } = compose(entry('a', 'Alpha.', { inject: { target } }), {
      skills: ['a'],
      agent: { role: 'Poet' },
    });
    const section = '\n\n---\n## Attached skills\n## a (skill)\n\nAlpha.';
    expect(prompt.system).toBe(`Your role: Poet${inSystem ? section : ''}`);
    expect(prompt.user).toBe(`Say hello.${inTask ? section : ''}`);
  });

  it('starts two tasks with the same SKILL.md text, so that a provider can cache it', () => {
    const [one, other] = ['Say hello.', 'Say goodbye.'].map(
      (description) => compose(folder('a', 'Alpha.'), { skills: ['a'], description }).prompt.user,
    );
    expect(one).toMatch(/^## Attached skills\n.*\n\nAlpha\.\n\n---\n## Task\nSay hello\.$/);
    expect(other).toBe(one!.replace('hello', 'goodbye'));
  });

  it('keeps the description first in an imported step, and beside an entry aimed at the task', () => {
    const files = { ...folder('a', 'Alpha.'), ...entry('b', 'Beta.') };
    const opening = /^Say hello\.\n\n---\n## Attached skills\n.*\n\nAlpha\./;
    expect(compose(files, { skills: ['a'], dependencyOutputs: 'Previous' }).prompt.user).toMatch(opening);
    expect(compose(files, { skills: ['a', 'b'] }).prompt.user).toMatch(opening);
  });

  it('fills inputs once, and never in skill text or an output', () => {
    const { prompt } = compose(entry('a', "Skill {topic} {{x}} $1 $& $'"), {
      skills: ['a'],
      description: 'Give {"ok": true} for {topic}',
      expectedOutput: 'On {topic}',
      inputs: { topic: '{other} $&', other: 'never' },
      dependencies: [{ id: 'first', output: 'Output {topic}' }],
      agent: { role: '{topic} expert', goal: 'Know {topic}', backstory: 'Born to {topic}' },
    });
    expect(prompt.system).toBe('Your role: {other} $& expert\n\nYour goal: Know {other} $&\n\nBorn to {other} $&');
    expect(prompt.user.split('\n\n---\n')).toEqual([
      'Give {"ok": true} for {other} $&',
      "## Attached skills\n## a (skill)\n\nSkill {topic} {{x}} $1 $& $'",
      '## Output of step "first"\nOutput {topic}',
      '## Expected output\nOn {other} $&',
    ]);
  });

  it('fills only the variables that an entry declares, and none in a SKILL.md', () => {
    const gates = { required_env: ['HOST'], required_env_any: ['ONE', 'TWO'] };
    const files = { ...entry('a', '${HOST}|${ONE}|${TWO}|${KEY}', gates), ...folder('b', 'Run ${HOST}') };
    const env = { HOST: '${ONE}$&', ONE: '1', KEY: 'secret' };
    const { prompt, warnings } = compose(files, { skills: ['a', 'b'], env });
    expect(prompt.user).toContain('\n${ONE}$&|1||${KEY}\n');
    expect(prompt.user).toContain('Run ${HOST}');
    expect(warnings).toEqual([
      'skill "a" uses ${TWO}, which is not set and so is empty.',
      'skill "a" keeps ${KEY} as written. To fill it in, list KEY under required_env.',
    ]);
  });
});

describe('gates', () => {
  const files = { ...entry('gated', 'Hidden.', { required_env: ['TOKEN'] }), ...entry('open', 'Shown.') };

  it('refuses a named skill that is gated off, saying what it lacks', () => {
    const attempt = () => compose(files, { skills: ['gated'], env: { TOKEN: ' ' } });
    expect(attempt).toThrow(GatedSkillError);
    expect(attempt).toThrow(/step "work" names the skill "gated", which is gated off: it lacks .*TOKEN/);
    expect(compose(files, { skills: ['gated'], env: { TOKEN: 'set' } }).prompt.user).toContain('Hidden.');
  });

  it.each<PromptOptions>([
    { skills: ['gated', 'open'], routed: [{ id: 'gated', why: 'it fits' }] },
    { skills: ['open'], skillsOnDemand: ['gated'] },
  ])('omits, with a warning, a gated skill that was not named explicitly: %j', (options) => {
    const { prompt, skills, readable, warnings } = compose(files, options);
    expect(prompt.system + prompt.user).not.toMatch(/Hidden|gated/);
    expect([toIds(skills), readable]).toEqual([['open'], []]);
    expect(warnings).toEqual([expect.stringMatching(/^skill "gated" is left out: .*TOKEN/)]);
    expect(prompt.loaded[0]).toMatchObject({ skill: 'gated', state: 'left out' });
  });

  it("records the router's reason", () => {
    const { prompt } = compose(files, { skills: ['open'], routed: [{ id: 'open', why: 'it fits' }] });
    expect(prompt.loaded).toEqual([{ skill: 'open', why: 'it fits', chars: 6, state: 'whole' }]);
  });
});

describe('caps', () => {
  const CAP = 'AGENTIC_SKILLS_MAX_CHARS_PER_TASK';
  const skillText = (text: string) => Array.from(text.split('## Attached skills\n')[1]!);

  it('counts inject.max_chars in code points, the last one an ellipsis', () => {
    const cap = { inject: { max_chars: 100 } };
    const files = { ...entry('over', '😀'.repeat(101), cap), ...entry('exact', '🙂'.repeat(100), cap) };
    const { prompt, warnings } = compose(files, { skills: ['over', 'exact'] });
    expect(prompt.user).toContain(`\n${'😀'.repeat(99)}…\n`);
    expect(prompt.user.endsWith(`\n${'🙂'.repeat(100)}`)).toBe(true);
    expect(prompt.loaded.map(({ state, chars }) => `${state} ${chars}`)).toEqual(['cut 100', 'whole 100']);
    expect(warnings).toEqual(['skill "over" is cut from 101 characters to 100 characters by its inject.max_chars.']);
  });

  it('caps the task and the backstory separately, naming each skill that is cut or left out', () => {
    const files = {
      ...entry('a', '😀'.repeat(900), { inject: { target: 'both' } }),
      ...entry('b', 'b'.repeat(900)),
      ...entry('c', 'Gamma.'),
    };
    const { prompt, skills, warnings } = compose(files, { skills: ['a', 'b', 'c'], env: { [CAP]: '1000' } });
    expect(skillText(prompt.system)).toHaveLength(914);
    expect(skillText(prompt.user)).toHaveLength(1000);
    expect(prompt.user).toMatch(/b…$/);
    expect(toIds(skills)).toEqual(['a', 'b']);
    expect(warnings).toEqual([
      `skill "b" is cut in the task from 900 characters to 70 characters by ${CAP} (1,000 characters).`,
      `skill "c" is left out of the task: ${CAP} (1,000 characters) leaves no room for it.`,
    ]);
  });

  it.each([
    [undefined, 24_000, []],
    ['30_000', 30_000, []],
    ['5', 1000, [`${CAP} is 5, but must be from 1000 to 100000; using 1000.`]],
    ['999999', 100_000, [`${CAP} is 999999, but must be from 1000 to 100000; using 100000.`]],
    ['lots', 24_000, [`${CAP} is "lots", which is not a whole number; using 24000.`]],
  ])('reads the cap %s as %i', (written, cap, expected) => {
    const { prompt, warnings } = compose(entry('a', 'a'.repeat(120_000)), {
      skills: ['a'],
      dependencyOutputs: 'Previous',
      env: { [CAP]: written },
    });
    expect(skillText(prompt.user)).toHaveLength(cap);
    expect(warnings.slice(0, -1)).toEqual(expected);
  });

  it('offers read_skill for an entry that the default cap cuts or leaves out', () => {
    const files = { ...entry('a', 'a'.repeat(30_000)), ...entry('b', 'Beta.') };
    const { prompt, readable } = compose(files, { skills: ['a', 'b'] });
    expect(toIds(readable)).toEqual(['a', 'b']);
    expect(prompt.user).toMatch(/not shown whole: a\n.*not shown whole: b/);
  });

  it('offers read_skill for a SKILL.md that is cut or has no room', () => {
    const files = { ...folder('a', 'a'.repeat(2000)), ...folder('b') };
    const { prompt, skills, readable } = compose(files, { skills: ['a', 'b'], env: { [CAP]: '1000' } });
    expect(prompt.loaded.map(({ state }) => state)).toEqual(['cut', 'named']);
    expect([toIds(skills), toIds(readable)]).toEqual([['a'], ['a', 'b']]);
    expect(prompt.user).toMatch(/not shown whole: a\n.*not shown whole: b\n/);
  });

  it.each(['word ', '技能', '😀'])('gives %s skill text half of the free context window', (unit) => {
    const files = entry('a', unit.repeat(4000), { inject: { target: 'both' } });
    const { prompt, warnings } = compose(files, {
      skills: ['a'],
      agent: { contextWindow: 2000, maxOutputTokens: 400 },
    });
    expect(estimateTokens(prompt.system + prompt.user)).toBeGreaterThan(780);
    expect(estimateTokens(prompt.system + prompt.user)).toBeLessThan(820);
    expect(warnings[0]).toMatch(/^skill "a" is cut .* by the contextWindow of agent "writer" \(2,000 tokens\)/);
  });

  it('warns about a task that exceeds the context window by itself, and never truncates it', () => {
    const description = 'word '.repeat(2000).trim();
    const { prompt, warnings } = compose({}, { description, agent: { contextWindow: 500 } });
    expect(prompt.user).toBe(description);
    expect(warnings).toEqual([expect.stringMatching(/^the prompt has about .* more than the contextWindow/)]);
  });
});

describe('outputs of dependencies', () => {
  const dependencies = [
    { id: 'long', output: '😀'.repeat(30_000) },
    { id: 'short', output: 'Brief.' },
  ];
  const previous = (env: Record<string, string>) => compose({}, { dependencies, dependencyOutputs: 'Previous', env });

  it('shows each one whole', () => {
    const { prompt, warnings } = compose({}, { dependencies, env: { AGENTIC_STEP_CONTEXT_INJECT: '0' } });
    expect(prompt.user).toBe(
      `Say hello.\n\n---\n## Output of step "long"\n${'😀'.repeat(30_000)}\n\n---\n## Output of step "short"\nBrief.`,
    );
    expect(warnings).toEqual([]);
  });

  it.each([
    ['', 4000],
    ['600', 600],
    ['1', 500],
    ['50000', 20_000],
  ])('caps each of an imported step by AGENTIC_STEP_CONTEXT_CHARS=%s', (written, cap) => {
    const { prompt, warnings } = previous({ AGENTIC_STEP_CONTEXT_CHARS: written });
    expect(prompt.user).toBe(
      `Say hello.\n\n---\n## Previous step output (for continuity)\n### long\n\n${'😀'.repeat(cap - 1)}…\n\n### short\n\nBrief.`,
    );
    expect(warnings.at(-1)).toMatch(/^the output of step "long" is cut from 30,000 .* AGENTIC_STEP_CONTEXT_CHARS/);
  });

  it('leaves them out of an imported step where AGENTIC_STEP_CONTEXT_INJECT is off, and only then', () => {
    expect(previous({ AGENTIC_STEP_CONTEXT_INJECT: '0' }).prompt.user).toBe('Say hello.');
    expect(previous({ AGENTIC_STEP_CONTEXT_INJECT: 'Off' }).warnings).toHaveLength(2);
    const { prompt, warnings } = previous({ AGENTIC_STEP_CONTEXT_INJECT: 'maybe' });
    expect(prompt.user).toContain('Brief.');
    expect(warnings[0]).toBe('AGENTIC_STEP_CONTEXT_INJECT is "maybe", which is neither 0 nor 1; using 1.');
  });
});

describe('skills on demand', () => {
  it('lists names and descriptions in the system prompt, except for attached skills', () => {
    const files = { ...folder('a'), ...folder('b', 'Beta.', '|\n  Two\n  lines.'), ...entry('c', 'Gamma.') };
    const { prompt, skills, readable } = compose(files, { skills: ['a'], skillsOnDemand: ['a', 'b', 'c', 'b'] });
    expect(prompt.system).toMatch(/^## Skills on demand\n.*read_skill.*\n- b: Two lines\.\n- c: Does c\.$/);
    expect(prompt.user).not.toMatch(/Beta|Gamma/);
    expect([toIds(skills), toIds(readable)]).toEqual([['a'], ['b', 'c']]);
  });

  it('keeps a skill with disable-model-invocation from the list', () => {
    const files = folder('a', 'Alpha.', 'Manual.\ndisable-model-invocation: true');
    const { prompt, readable, warnings } = compose(files, { skillsOnDemand: ['a'] });
    expect([prompt.system, readable]).toEqual(['', []]);
    expect(warnings).toEqual([expect.stringContaining('disable-model-invocation')]);
  });

  it('cuts only the longest descriptions of a list that is too long, and says which', () => {
    const files = { ...folder('a', 'A', 'word '.repeat(3000)), ...folder('b', 'B', 'word '.repeat(200)) };
    const { prompt, warnings } = compose(files, { skillsOnDemand: ['a', 'b'] });
    expect(prompt.system).toContain(`…\n- b: ${'word '.repeat(200).trim()}`);
    expect(estimateTokens(prompt.system)).toBeLessThan(1400);
    expect(warnings).toEqual([expect.stringMatching(/descriptions are cut for "a"\.$/)]);
  });
});
