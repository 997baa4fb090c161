import { describe, expect, it } from 'vitest';
import { sample, samples } from '../../tests/support/paths.ts';
import { markersIn, promptInput, skillMd, twoLayerLibrary, type PromptOptions } from '../../tests/support/prompt.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { loadCatalogFolder } from '../catalog/load/folder.ts';
import { composePrompt } from './compose.ts';

const compose = (options: PromptOptions, more: Record<string, string | Uint8Array> = {}) =>
  composePrompt(
    promptInput(loadCatalogFolder(scratch({ ...twoLayerLibrary, ...more })), { skills: ['team-web'], ...options }),
  );
/** The resource files whose text is in the prompt. */
const loadedBy = (options: PromptOptions) =>
  markersIn(compose(options).prompt.user)
    .filter((marker) => !marker!.endsWith(' body'))
    .map((marker) => marker!.replace(/^team-web\/(resources\/)?/, ''));
const failure = { reason: 'Crashed', message: 'It crashed.', retryable: true };

describe('skill resources', () => {
  it.each([
    ['simple', ['execution-protocol.md']],
    ['medium', ['execution-protocol.md', 'examples.md']],
    ['complex', ['execution-protocol.md', 'examples.md', 'tech-stack.md', 'stack/snippets.md']],
  ] as const)('loads the files of a %s task', (complexity, files) => {
    expect(loadedBy({ complexity })).toEqual(files);
  });

  it("estimates the complexity where none is given, and lets a raised one override the step's", () => {
    const input = promptInput(loadCatalogFolder(scratch(twoLayerLibrary)), { description: 'Build a page.' });
    expect(composePrompt(input).prompt.complexity).toBe('medium');
    expect(composePrompt({ ...input, complexity: 'complex' }).prompt.complexity).toBe('complex');
  });

  it.each([
    ['Change the styles.', ['colour-rules.md']],
    ['Pick a palette.', ['colour-rules.md']],
    ['Add a login and its CSS.', ['colour-rules.md', 'sessions.md']],
    ['Coordinate the release.', []],
    ['Add Vue pages.', []],
  ])("adds what the library maps the task's type to, but no variant: %s", (description, files) => {
    expect(loadedBy({ complexity: 'medium', description })).toEqual(['execution-protocol.md', ...files, 'examples.md']);
    expect(loadedBy({ complexity: 'simple', description })).toEqual(['execution-protocol.md']);
  });

  it('finds a table under a heading that spells the name out, and loads an examples folder', () => {
    expect(loadedBy({ skills: ['team-dev-tools'], complexity: 'medium', description: 'Cut a release.' })).toEqual([
      'team-dev-tools/resources/execution-protocol.md',
      'team-dev-tools/resources/ship.md',
      'team-dev-tools/examples/a.md',
      'team-dev-tools/examples/b.md',
    ]);
  });

  it('loads the checklists for a task that verifies, and the quality score for one that reviews', () => {
    expect(loadedBy({ complexity: 'simple', description: 'Test the page.' })).toEqual([
      'execution-protocol.md',
      'checklist.md',
    ]);
    expect(loadedBy({ complexity: 'complex', description: 'Review the page.' })).toEqual([
      'execution-protocol.md',
      'checklist.md',
      'examples.md',
      'tech-stack.md',
      'stack/snippets.md',
      '_shared/core/common-checklist.md',
      '_shared/conditional/quality-score.md',
    ]);
  });

  it('only names the checklists for any other task, to be read before finishing', () => {
    const { prompt, warnings } = compose({ complexity: 'complex', description: 'Add a review page.' });
    expect(prompt.user).toContain(
      '- Read before you finish, from team-web: resources/checklist.md, ../_shared/core/common-checklist.md\n',
    );
    expect(warnings).toEqual([]);
  });

  it('adds the playbook, lessons and ledger on a retry, and the exploration loop after two failures', () => {
    const retry = [
      'execution-protocol.md',
      'error-playbook.md',
      '_shared/core/lessons-learned.md',
      '_shared/conditional/experiment-ledger.md',
    ];
    expect(loadedBy({ failures: [failure] })).toEqual(retry);
    expect(loadedBy({ failures: [failure, failure] })).toEqual([...retry, '_shared/conditional/exploration-loop.md']);
  });

  it('puts every body before any resource, and loads a shared file once', () => {
    expect(markersIn(compose({ skills: ['team-web', 'team-dev-tools'], failures: [failure] }).prompt.user)).toEqual([
      'team-web body',
      'team-dev-tools body',
      'team-web/resources/execution-protocol.md',
      'team-dev-tools/resources/execution-protocol.md',
      'team-web/resources/error-playbook.md',
      '_shared/core/lessons-learned.md',
      '_shared/conditional/experiment-ledger.md',
    ]);
  });

  it('names a file that does not fit instead of truncating it, and still loads a later one that fits', () => {
    const large = { 'team-web/resources/execution-protocol.md': `<start>${'x'.repeat(24_000)}` };
    const { prompt, warnings } = compose({ complexity: 'medium' }, large);
    expect(markersIn(prompt.user)).toEqual(['team-web body', 'team-web/resources/examples.md']);
    expect(prompt.user).toContain('- Read now, from team-web: resources/execution-protocol.md\n');
    expect(prompt.loaded[1]).toMatchObject({ path: 'resources/execution-protocol.md', chars: 24_007, state: 'named' });
    expect(warnings).toEqual([expect.stringMatching(/PER_TASK.* no room .*: resources\/execution-protocol\.md\.$/)]);
  });

  it('leaves out a resource that is not text, with a warning', () => {
    const more = { 'team-dev-tools/examples/a.md': new Uint8Array([0xff, 0xfe, 0x41]) };
    const { prompt, warnings } = compose({ skills: ['team-dev-tools'], complexity: 'medium' }, more);
    expect(markersIn(prompt.user).at(-1)).toBe('team-dev-tools/examples/b.md');
    expect(warnings).toEqual(['examples/a.md of skill "team-dev-tools" is left out: it is not UTF-8 text.']);
  });

  it('records what was loaded, why, and its size', () => {
    expect(compose({ complexity: 'medium', description: 'Style it.' }).prompt.loaded).toEqual(
      [
        { why: 'named by the step', chars: 15 },
        { path: 'resources/execution-protocol.md', why: 'every task', chars: 42 },
        { path: 'resources/colour-rules.md', why: 'medium task of the type "Styling"', chars: 36 },
        { path: 'resources/checklist.md', why: 'verifying; to be read before finishing', chars: 33, state: 'named' },
        { path: 'resources/examples.md', why: 'medium task', chars: 32 },
      ].map((row) => ({ skill: 'team-web', state: 'whole', ...row })),
    );
  });

  it('lists the other files of any skill in a bounded line, and makes the skill readable', () => {
    const many = Array.from({ length: 300 }, (_, at) => [`pdf/fonts/font-${at}.txt`, `${at}`]);
    const files = { 'pdf/SKILL.md': skillMd('pdf'), 'pdf/forms.md': 'F', 'pdf/scripts/fill.py': 'P' };
    const catalog = loadCatalogFolder(
      scratch({ ...files, ...Object.fromEntries(many), 'bare/SKILL.md': skillMd('bare') }),
    );
    const { prompt, readable } = composePrompt(promptInput(catalog, { skills: ['pdf', 'bare'] }));
    expect(prompt.user).toContain('\n- Read if needed, from pdf: ./: forms.md; fonts/: 300 files; scripts/: fill.py\n');
    expect(readable.map(({ id }) => id)).toEqual(['pdf']);
  });
});

describe.skipIf(!samples)("oh-my-agent's own map", { tags: ['optional'] }, () => {
  it.each([
    ['oma-frontend', 'Build a login form with Tailwind CSS', ['snippets.md', 'tailwind-rules.md']],
    ['oma-backend', 'Make the slow order query faster', ['orm-reference.md']],
    ['oma-backend', 'Add JWT authentication', []],
    ['oma-debug', 'Fix the bug in the cart', ['common-patterns.md']],
    ['oma-dev-workflow', 'Coordinate the release', ['release-coordination.md']],
    ['oma-tf-infra', 'Cut our costs', ['cost-optimization.md']],
    ['oma-architecture', 'Write an ADR for the queue', ['output-templates.md']],
  ])('gives %s, for "%s", %j', (skill, description, files) => {
    const catalog = loadCatalogFolder(sample('oh-my-agent', 'skills'));
    const { prompt } = composePrompt(promptInput(catalog, { skills: [skill], description, complexity: 'medium' }));
    const mapped = prompt.loaded.filter(({ why }) => why.includes('of the type'));
    expect(mapped.map(({ path }) => path)).toEqual(files.map((file) => `resources/${file}`));
  });
});
