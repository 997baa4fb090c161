import { describe, expect, it } from 'vitest';
import { checkBlock } from './blocks.ts';
import { pages, readPage } from './manual.ts';
import { checkScript } from './shell.ts';

describe.each(pages)('$path', ({ blocks, spans }) => {
  it('has only valid examples', async () => {
    const faults = blocks.map(async (block) => (await checkBlock(block)).map((fault) => `${block.place}: ${fault}`));
    expect((await Promise.all(faults)).flat()).toEqual([]);
  });

  it('names only commands, flags and files that exist', async () => {
    const mentions = spans.filter((span) => !span.includes('${'));
    expect(await checkScript(mentions.join('\n'), { isMention: true })).toEqual([]);
  });
});

it.each([
  ['sh', 'skillwave lst', 'unknown command'],
  ['sh', 'A=1 skillwave get RUN \\\n  --wach # a comment', 'unknown option'],
  ['sh', 'true && node dist/skillwave.js approve RUN > out', "missing required argument 'step'"],
  ['sh', 'name="$(skillwave list --local -n team)"', 'cannot be used with'],
  ['console', '$ skillwave run config/workflows/gone.yaml', 'no file'],
  ['sh', 'helm install a b --set replicas=1,image.tags=x', 'tags'],
  ['sh', 'npm run tests', 'no script'],
  ['yaml', 'limits: { pods: 0 }', '/limits/pods'],
  ['yaml', 'spec: { steps: [{ id: a, agent: echo, description: A., skills: [pr-review] }] }', 'pr_review'],
  ['yaml', 'spec: { steps: [{ id: a, agent: echo, description: A., image: busybox }] }', 'warning'],
  ['yaml', 'kind: RunCommand\nspec: { workflow: a, runUid: b, action: Cancel, notes: c }', 'notes'],
  ['yaml', 'metadata: { name: a, labels: { skillwave.dev/catalog: b } }\ndata: { a.yaml: "id: [" }', 'a.yaml'],
  ['yaml', 'kind: Workflow\nspec:\n  rerun: { off: a }', 'spec.rerun'],
  ['json', '{"a": }', 'JSON'],
  ['yaml', 'kind: Pod', 'no check fits'],
  ['toml unchecked', 'a = 1', 'no check fits'],
  ['sh rnu', 'true', 'unknown mark'],
])('finds the error in the %s example %j', async (info, text, fault) => {
  const [block] = readPage('page.md', `\`\`\`${info}\n${text}\n\`\`\``).blocks;
  expect((await checkBlock(block!)).join()).toContain(fault);
});
