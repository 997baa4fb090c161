import type { AgentWork } from '../../core/api/step.ts';
import type { Agent } from '../../core/catalog/agent.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { createAgentLayer, mergeCatalogs } from '../../core/catalog/layers.ts';
import type { PromptInput } from '../../core/prompt/input.ts';
import { agentStep } from './attempt.ts';

export type PromptOptions = Partial<Omit<PromptInput, 'step' | 'catalog' | 'complexity'>> &
  Partial<AgentWork> & {
    skills?: string[];
    skillsOnDemand?: string[];
    tools?: string[];
    scope?: string[];
    agent?: Omit<Agent, 'id'>;
  };

/** The input of the step `work` for the agent `writer`. It doesn't need vitest, so benchmarks use it too. */
export function promptInput(catalog: Catalog, options: PromptOptions = {}): PromptInput {
  const { skills = [], skillsOnDemand = [], tools = [], scope, agent, ...rest } = options;
  const {
    inputs = {},
    dependencies = [],
    env = {},
    failures = [],
    item,
    replies,
    listChangedFiles: filesOf,
    contextWindow,
    ...work
  } = rest;
  return {
    step: {
      ...agentStep(work, { catalog: 'digest', skills, skillsOnDemand, tools }),
      dependsOn: dependencies.map(({ id }) => id),
      scope,
    },
    catalog: mergeCatalogs([catalog, createAgentLayer([{ id: 'writer', type: 'echo', ...agent }])]),
    inputs,
    dependencies,
    env,
    failures,
    item,
    replies,
    listChangedFiles: filesOf,
    contextWindow,
  };
}

export function skillMd(name: string, body = `<${name} body>`, description = `Does ${name} work.`) {
  return `---\nname: ${name}\ndescription: ${description}\n---\n${body}\n`;
}

const marked = (folder: string, paths: string[]) =>
  Object.fromEntries(paths.map((path) => [`${folder}/${path}`, `<${folder}/${path}>`]));

/** A library in oh-my-agent's layout. Each file holds its own path in angle brackets. */
export const twoLayerLibrary: Record<string, string> = {
  'team-web/SKILL.md': skillMd('team-web'),
  ...marked('team-web', [
    'resources/execution-protocol.md',
    'resources/error-playbook.md',
    'resources/checklist.md',
    'resources/examples.md',
    'resources/tech-stack.md',
    'resources/colour-rules.md',
    'resources/sessions.md',
    'stack/snippets.md',
    'variants/vue/snippets.md',
    'variants/vue/only-here.md',
  ]),
  'team-dev-tools/SKILL.md': skillMd('team-dev-tools'),
  ...marked('team-dev-tools', [
    'resources/execution-protocol.md',
    'examples/a.md',
    'examples/b.md',
    'resources/ship.md',
  ]),
  ...marked('_shared', [
    'core/common-checklist.md',
    'core/lessons-learned.md',
    'conditional/quality-score.md',
    'conditional/experiment-ledger.md',
    'conditional/exploration-loop.md',
  ]),
  '_shared/core/context-loading.md': `# What to load
Some prose | with a bar, about sessions.md.

### Web Agent
| Kind | Files |
| --- | --- |
| Styling | colour-rules.md (palette) |
| Authentication work | \`resources/sessions.md\` + missing.md |
| Vue pages | variants/vue/snippets.md + only-here.md |
| Exploring | Ask a colleague |
| broken row

### Developer Tools Expert
| Kind | Files |
| --- | --- |
| Release coordination | [how](resources/ship.md) |
`,
};

/** The markers of `twoLayerLibrary`'s files in a text, in order. */
export function markersIn(text = '') {
  return Array.from(text.matchAll(/<([\w./ -]+)>/g), ([, marker]) => marker);
}
