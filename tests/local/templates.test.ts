import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import * as feature from '../support/build-feature.ts';
import { GIT_USER, gitIn } from '../support/git-server.ts';
import { setUpLocalCli } from '../support/local.ts';
import type { Reply, SeenRequest } from '../support/model-server.ts';
import { repository } from '../support/paths.ts';
import { writeFiles } from '../support/scratch.ts';
import { filesIn, serveGit } from '../support/workspace.ts';

const shipped = (name: string) => join(repository, 'config/workflows', `${name}.yaml`);

/** With the lines marked "private" switched on, as the template's own comment says. */
const forPrivate = (name: string) => readFileSync(shipped(name), 'utf8').replaceAll(/# (.*) # private$/gm, '$1');

const inputs = (given: Record<string, string>) =>
  Object.entries(given).flatMap(([name, value]) => ['--input', `${name}=${value}`]);

const phases = ({ steps }: { steps: { id: string; phase: string }[] }) =>
  Object.fromEntries(steps.map(({ id, phase }) => [id, phase]));

const scan = (status: string, ...findings: object[]) => JSON.stringify({ status, summary: 'Looked.', findings });

const slow = { timeout: 240_000 };

describe('review_pull_request', slow, () => {
  const finding = { severity: 'high', file: 'pay.js', line: 1, problem: 'It rounds down.', fix: 'Round to even.' };
  const reviewers = ({ prompt }: SeenRequest) =>
    /Math\.floor|It rounds down/.test(prompt) ? scan('fail', finding) : scan('pass');

  /** The branch `topic` has two commits, and `main` has advanced since the branch point. */
  async function pullRequest(password?: string) {
    const server = await serveGit({ password, files: { 'pay.js': 'exact\n', 'old.txt': 'gone\n' } });
    server.git('checkout', '-qb', 'topic');
    server.commit({ 'pay.js': 'Math.floor\n', 'package-lock.json': '{}\n' });
    server.git('rm', '-q', 'old.txt');
    server.git('update-ref', 'refs/pull/7/head', server.commit({ 'café "$(x)".md': 'diff --git {head}\n' }));
    server.git('checkout', '-q', 'main');
    server.commit({ 'later.js': 'later\n' });
    return inputs({ repository: server.url, head: 'refs/pull/7/head' });
  }

  it('reviews each changed file by itself, merges the findings, and publishes once a person approves', async () => {
    const { json, requests } = await setUpLocalCli(reviewers);
    const waiting = await json('run', shipped('review_pull_request'), ...(await pullRequest()));
    expect(waiting).toMatchObject({ status: 3, phase: 'Blocked', warnings: [] });
    const shown = requests.map(({ prompt }) => prompt.match(/^diff --git .*/gm) ?? []);
    expect(shown.map(({ length }) => length)).toEqual([1, 1, 1, 0]);
    expect(shown.flat().sort().join('\n')).toMatch(/café.*\n.*old\.txt\n.*pay\.js$/);
    expect(requests.some(({ prompt }) => prompt.includes('+diff --git {head}'))).toBe(true);

    const done = await json('approve', waiting.name, 'approve', '--local');
    expect([done.status, requests.length]).toEqual([0, 4]);
    expect(done.output).toContain(
      '## Request changes\n\nLooked.\n\n- **high** `pay.js:1`: It rounds down. Round to even.',
    );
  });

  it('reads a private repository, and publishes nothing that is rejected', async () => {
    const { password } = feature;
    const { json, file, folder, requests } = await setUpLocalCli(reviewers);
    writeFiles(join(folder, 'secrets/skillwave-env-git'), { username: GIT_USER, password });
    writeFiles(join(folder, 'secrets/skillwave-env-fetch'), { GIT_USERNAME: GIT_USER, GIT_PASSWORD: password });
    const template = file('review.yaml', forPrivate('review_pull_request'));
    const waiting = await json('run', template, ...(await pullRequest(password)), '--secrets', 'secrets');
    expect([waiting.status, requests.length]).toEqual([3, 4]);
    const done = await json('reject', waiting.name, 'approve', '--local');
    expect([done.status, phases(done).approve]).toEqual([1, 'Failed']);
    expect(phases(done).publish).not.toBe('Succeeded');
  });

  it('says so where the branch changes nothing', async () => {
    const { url } = await serveGit({ files: { 'a.txt': 'a' } });
    const { run, requests } = await setUpLocalCli();
    const ran = await run('run', shipped('review_pull_request'), ...inputs({ repository: url, head: 'main' }));
    expect([ran.status, requests]).toEqual([1, []]);
    expect(ran.stderr).toContain('main changes nothing against main');
  });
});

describe('build_feature', slow, () => {
  it('pushes what QA fails only once a person overrules it', async () => {
    const server = await serveGit({ password: feature.password, files: feature.project });
    const { json, folder } = await setUpLocalCli(feature.scriptedTeam('fail'));
    for (const [name, keys] of Object.entries(feature.secrets)) writeFiles(join(folder, 'secrets', name), keys);
    const waiting = await json(
      'run',
      feature.example,
      ...feature.inputsFor(server),
      '--secrets',
      'secrets',
      '--allow-shell',
    );
    expect([waiting.status, server.git('branch', '--list', 'skillwave/*')]).toEqual([3, '']);
    expect(
      await json('approve', waiting.name, 'overrule', '--local', '--allow-shell', '--secrets', 'secrets'),
    ).toMatchObject({
      status: 0,
    });
    expect(feature.pushedBranch(server).files).toEqual(feature.files);
  });
});

describe('fix_bug', slow, () => {
  const code = (body: string) => `exports.half = (n) => ${body};\n`;
  const test = (n: number) => `require('node:assert').equal(require('../src/half.js').half(${n}), ${n / 2});\n`;
  const project = { 'src/half.js': code('n >> 1'), 'test/even.js': test(4) };

  /** The first test that it writes does not show the bug. The review passes only a fix of the cause. */
  const team =
    (fix: string) =>
    ({ prompt, text, turn }: SeenRequest): Reply => {
      if (prompt.includes('Add the smallest test')) {
        if (turn === 3 && text.includes('The tests still pass')) return feature.create('test/odd.js', test(3));
        return turn === 1 ? feature.create('test/odd.js', test(6)) : 'See test/odd.js.';
      }
      if (prompt.includes('Review the fix')) {
        if (turn === 1) return { calls: [{ name: 'read', input: { path: 'src/half.js' } }] };
        return scan(text.includes('n / 2') ? 'pass' : 'fail');
      }
      return turn === 1
        ? feature.create('src/half.js', code(prompt.includes('failed its review') ? 'n / 2' : fix))
        : 'Mended.';
    };

  async function fixing(fix: string, files = project) {
    const server = await serveGit({ files });
    const machine = await setUpLocalCli(team(fix));
    const given = inputs({ repository: server.url, bug: 'half(3) is 1', test_command: 'node --test' });
    const result = await machine.json('run', shipped('fix_bug'), ...given, '--allow-shell');
    const patched = async () => {
      gitIn(server.dir, ['apply'], (await machine.run('output', result.name, '--local', '--patch')).stdout);
      return filesIn(server.dir);
    };
    return { ...machine, result, patched };
  }
  const fixed = { ...project, 'src/half.js': code('n / 2'), 'test/odd.js': test(3) };

  it('shows the bug with a test, fixes it and reviews the fix, with no person', async () => {
    const { result, patched } = await fixing('n / 2');
    expect(result).toMatchObject({ status: 0, warnings: [] });
    expect(phases(result)).toMatchObject({ review: 'Succeeded', rework: 'Skipped', 'sign-off': 'Skipped' });
    expect(await patched()).toEqual(fixed);
  });

  it('reworks a fix that fails its review, and then asks a person', async () => {
    const { result, json, patched } = await fixing('(n === 3 ? 1.5 : n >> 1)');
    expect([result.status, phases(result).rework]).toEqual([3, 'Succeeded']);
    expect(await json('approve', result.name, 'sign-off', '--local', '--allow-shell')).toMatchObject({ status: 0 });
    expect(await patched()).toEqual(fixed);
  });

  it('calls no model where the tests fail already', async () => {
    const { result, requests } = await fixing('n / 2', { ...project, 'test/even.js': test(5) });
    expect([result.status, phases(result).baseline, requests]).toEqual([1, 'Failed', []]);
  });
});

describe('nightly_triage', slow, () => {
  const triager = ({ prompt }: SeenRequest): Reply =>
    prompt.includes('Odd')
      ? { status: 401 }
      : JSON.stringify({ kind: 'bug', priority: prompt.includes('Loses') ? 'urgent' : 'low', reason: 'So.' });

  it('triages the given items, counts their cost, and reports the one that failed', async () => {
    const { json, requests } = await setUpLocalCli(triager);
    const items = JSON.stringify(['A typo', 'Odd', { number: 9, title: 'Loses\nfiles', body: null }]);
    const result = await json('run', shipped('nightly_triage'), ...inputs({ items }));
    expect([result.status, requests.length, result.usage.usd > 0]).toEqual([0, 3, true]);
    expect(result.output.trim().split('\n\n')).toEqual([
      '# Triaged 2 of 3',
      '## urgent (1)',
      '- #9 Loses files (bug): So.',
      '## low (1)',
      '- #1 A typo (bug): So.',
      '## not triaged (1)',
      '- #2 Odd',
    ]);
    expect(requests.filter(({ text }) => text.includes('A typo'))).toHaveLength(1);
  });

  it("lists every page of a private tracker's issues, without its pull requests", async () => {
    const tracker = createServer(({ url, headers }, response) => {
      if (headers.authorization !== 'Bearer made-up-token') return void response.writeHead(401).end();
      const isFirst = url === '/issues';
      const page = isFirst
        ? [
            { number: 1, title: 'One' },
            { number: 2, title: 'Two', pull_request: {} },
          ]
        : [{ number: 3, title: 'Three' }];
      response.writeHead(200, isFirst ? { link: `<${address}?page=2>; rel="next"` } : {}).end(JSON.stringify(page));
    });
    await once(tracker.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void tracker.close());
    const address = `http://127.0.0.1:${(tracker.address() as AddressInfo).port}/issues`;
    const { json, file, folder } = await setUpLocalCli(triager);
    writeFiles(join(folder, 'secrets/skillwave-env-tracker'), { TRACKER_TOKEN: 'made-up-token' });
    const template = file('triage.yaml', forPrivate('nightly_triage'));
    const result = await json('run', template, ...inputs({ issues_url: address }), '--secrets', 'secrets');
    expect([result.status, result.output.match(/#\d \w+/g)]).toEqual([0, ['#1 One', '#3 Three']]);
  });

  it.each([
    [{ items: '[]' }, 0, '# Triaged 0 of 0'],
    [{ items: 'a, b' }, 1, 'The input items is not a JSON list'],
    [{}, 1, 'Set the input issues_url, or items'],
  ])('calls no model for %j', async (given, status, message) => {
    const { run, requests } = await setUpLocalCli();
    const ran = await run('run', shipped('nightly_triage'), ...inputs(given));
    expect([ran.status, requests]).toEqual([status, []]);
    expect(ran.stdout + ran.stderr).toContain(message);
  });
});
