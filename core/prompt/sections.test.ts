import { expect, it } from 'vitest';
import { markersIn, promptInput, twoLayerLibrary, type PromptOptions } from '../../tests/support/prompt.ts';
import { loadTestCatalog } from '../../tests/support/skills.ts';
import { composePrompt } from './compose.ts';
import { detectVendor } from './rules.ts';

const PROTOCOLS = '_shared/runtime/execution-protocols';

function prompt(options: PromptOptions) {
  const catalog = loadTestCatalog(twoLayerLibrary, {
    [`${PROTOCOLS}/codex.md`]: '<codex>',
    [`${PROTOCOLS}/qwen.md`]: '<qwen>',
  });
  return composePrompt(promptInput(catalog, { skills: ['team-web'], ...options })).prompt;
}

it('states the criteria with their inputs, the check as written, and the schema', () => {
  const { user } = prompt({
    acceptance: ['{x} builds'],
    verify: 'test {x}',
    outputSchema: { type: 'array' },
    inputs: { x: 'API' },
  });
  expect(user).toMatch(/- API builds\n[^]*```sh\ntest \{x\}\n```[^]*\n\{"type":"array"\}$/);
});

it('mentions the workspace, the scope and the files on disk only if the step has the tools', () => {
  const told = (tools: string[]) =>
    ['current directory', 'src/api, docs', '$SKILLWAVE_SKILLS/team-web'].map((text) =>
      prompt({ tools, scope: ['src/api', 'docs'] }).user.includes(text),
    );
  expect(told([])).toEqual([false, false, false]);
  expect(told(['read'])).toEqual([true, false, false]);
  expect(told(['edit'])).toEqual([true, true, false]);
  expect(told(['shell'])).toEqual([true, true, true]);
  expect(prompt({ tools: ['shell'], scope: [] }).user).toContain('Change no file');
});

it('loads the checklist for a step that a script will verify', () => {
  expect(markersIn(prompt({}).user)).not.toContain('team-web/resources/checklist.md');
  expect(markersIn(prompt({ verify: 'true' }).user)).toContain('team-web/resources/checklist.md');
});

it("gives a coding agent its vendor's protocol, and paths in place of read_skill", () => {
  const { system, user } = prompt({
    agent: { type: 'command', command: 'codex exec -' },
    skillsOnDemand: ['team-dev-tools'],
  });
  expect(markersIn(user)).toEqual(['team-web body', 'team-web/resources/execution-protocol.md', 'codex']);
  expect(user).toContain('from $SKILLWAVE_SKILLS/team-web: resources/checklist.md');
  expect(system).toContain('- $SKILLWAVE_SKILLS/team-dev-tools/SKILL.md: ');
  expect(system + user).not.toContain('read_skill');
});

it.each([
  ['npx -y @anthropic-ai/claude-code@2 -p', 'claude'],
  ['CODEX_HOME=/tmp/claude node /opt/bin/codex.js exec -m qwen', 'codex'],
  ['cd qwen && "gemini"', 'gemini'],
  ['aider --model claude', undefined],
])('detects in %s the vendor %s', (command, vendor) => {
  expect(detectVendor(command)).toBe(vendor);
});
