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
  'package.json': JSON.stringify({ type: 'module' }),
  'README.md': '# Prices\n',
};

export const inputsFor = ({ url }: GitServer) =>
  [`repository=${url}`, 'feature=Show the total of the prices', 'test_command=node --test'].flatMap((input) => [
    '--input',
    input,
  ]);

export const fixedCode = 'export const total = (prices) => prices.reduce((a, b) => a + b, 0);\n';

const testCode = `import assert from 'node:assert';
import { test } from 'node:test';
import { total } from '../backend/total.js';
test('sums', () => assert.equal(total([1, 2]), 3));
test('sums nothing', () => assert.equal(total([]), 0));
`;

/** What the team adds to the project. */
export const files = { 'backend/total.js': fixedCode, 'frontend/total.test.js': testCode };

export const create = (path: string, content: string): Reply => ({
  calls: [{ name: 'edit', input: { action: 'create', path, content } }],
});

/**
 * The scripted model. It answers the backend and frontend steps only once both have called it with the plan. It fixes
 * the code only after seeing Node's error, and QA returns `verdict` only for the fixed code.
 */
export function scriptedTeam(verdict: 'pass' | 'fail' = 'pass') {
  let writers = 0;
  let release!: () => void;
  const bothAsked = new Promise<void>((resolve) => (release = resolve));
  return async ({ prompt, text, turn }: SeenRequest): Promise<Reply> => {
    if (prompt.includes('Plan this feature')) return 'CONTRACT: total(prices)';
    if (!prompt.includes('CONTRACT: total(prices)')) return { status: 400, body: 'The plan is missing.' };
    if (prompt.includes('Check the finished feature')) {
      if (turn === 1) return { calls: [{ name: 'read', input: { path: 'backend/total.js' } }] };
      return JSON.stringify({ status: text.includes('a + b, 0)') ? verdict : 'fail', summary: 'Read.', findings: [] });
    }
    if (prompt.includes('were written apart')) {
      if (turn !== 2 || !text.includes('Reduce of empty array')) return 'They agree.';
      const input = { action: 'replace', path: 'backend/total.js', old: 'a + b)', new: 'a + b, 0)' };
      return { calls: [{ name: 'edit', input }] };
    }
    if (turn > 1) return 'Written.';
    if (++writers === 2) release();
    await bothAsked;
    return prompt.includes('Build the frontend')
      ? create('frontend/total.test.js', testCode)
      : create('backend/total.js', fixedCode.replace(', 0)', ')'));
  };
}

/** The files that the pushed branch changes against `main`, and its parent commit. */
export function pushedBranch({ git }: GitServer) {
  const paths = git('diff', '--name-only', 'main', 'skillwave/feature').split('\n');
  return {
    parent: git('rev-parse', 'skillwave/feature^'),
    files: Object.fromEntries(paths.map((path) => [path, `${git('show', `skillwave/feature:${path}`)}\n`])),
  };
}
