import { join } from 'node:path';
import { GIT_USER, type GitServer } from './git-server.ts';
import type { Reply, SeenRequest } from './model-server.ts';
import { repository } from './paths.ts';

/** A project, Secrets and a scripted model for the shipped `build_feature.yaml`. */
export const example = join(repository, 'config/workflows/build_feature.yaml');

export const password = 'correct-horse-7-battery';

export const secrets = {
  'skillwave-env-git': { username: GIT_USER, password },
  'skillwave-env-push': { GIT_USERNAME: GIT_USER, GIT_PASSWORD: password },
};

export const project = {
  'package.json': JSON.stringify({ type: 'module', scripts: { test: 'node --test' } }),
  '.npmrc': 'update-notifier=false\n',
  'README.md': '# Prices\n',
};

export const inputsFor = ({ url }: GitServer) => [
  '--input',
  `repository=${url}`,
  '--input',
  'feature=Add total(prices)',
];

export const mendedCode = 'export const total = (prices) => prices.reduce((a, b) => a + b, 0);\n';

export const testCode = `import assert from 'node:assert';
import { test } from 'node:test';
import { total } from '../src/total.js';
test('sums', () => assert.equal(total([1, 2]), 3));
test('sums nothing', () => assert.equal(total([]), 0));
`;

export const create = (path: string, content: string): Reply => ({
  calls: [{ name: 'edit', input: { action: 'create', path, content } }],
});

/** Neither writer is answered until both have asked. The code is mended only once Node has said what is wrong with it. */
export function scriptedTeam() {
  let writers = 0;
  let release!: () => void;
  const bothAsked = new Promise<void>((resolve) => (release = resolve));
  return async ({ prompt, text, turn }: SeenRequest): Promise<Reply> => {
    if (prompt.includes('were written apart')) {
      if (turn !== 2 || !text.includes('Reduce of empty array')) return 'They agree.';
      const input = { action: 'replace', path: 'src/total.js', old: 'a + b)', new: 'a + b, 0)' };
      return { calls: [{ name: 'edit', input }] };
    }
    if (turn > 1) return 'Written.';
    if (++writers === 2) release();
    await bothAsked;
    return prompt.includes('Write tests')
      ? create('test/total.test.js', testCode)
      : create('src/total.js', mendedCode.replace(', 0)', ')'));
  };
}

/** What the pushed branch adds to `main`, and the commit that it sits on. */
export function pushedBranch({ git }: GitServer) {
  const paths = git('diff', '--name-only', 'main', 'skillwave/feature').split('\n');
  return {
    parent: git('rev-parse', 'skillwave/feature^'),
    files: Object.fromEntries(paths.map((path) => [path, `${git('show', `skillwave/feature:${path}`)}\n`])),
  };
}
