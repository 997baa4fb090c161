import { chmodSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readCatalogText } from '../../core/catalog/catalog.ts';
import { readConfigMaps, type ConfigMap } from '../../core/catalog/pack/config-maps.ts';
import type { Environment } from '../../core/environment.ts';
import type { WorkspaceSource } from '../../core/run/assignment.ts';
import { GIT_USER } from '../../tests/support/git-server.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { serveGit, sh, WorkspaceRun } from '../../tests/support/workspace.ts';

const refusal = (source: WorkspaceSource, env?: Environment) => catchFailure(WorkspaceRun.of(source, env));
const permanent = (reason: string, text: string) => ({
  reason,
  retryable: false,
  message: expect.stringContaining(text),
});
const inPod = { SKILLWAVE_RUNNER: 'socket' };

describe('refs', () => {
  it.each([{}, { old: true }, { sha256: true }])(
    'pins the default branch, a branch, a tag or a commit: %j',
    async (kind) => {
      const server = await serveGit({ ...kind, files: { v: '0' } });
      const [first, second, third, last] = ['1', '2', '3', '4'].map((v) => server.commit({ v })) as [
        string,
        string,
        string,
        string,
      ];
      sh(
        server.dir,
        `git tag -am Tag v1 ${second}; git branch topic/x ${third}; git update-ref refs/pull/7/head ${third}`,
      );
      const wanted = [
        [undefined, last],
        ['topic/x', third],
        ['v1', second],
        ['refs/pull/7/head', third],
        [first, first],
        [first.slice(0, 9), first],
      ];
      for (const [ref, commit] of wanted) {
        expect((await WorkspaceRun.of({ git: { url: server.url, ref } }, inPod)).commit, ref).toBe(commit);
      }
      const run = await WorkspaceRun.of({ git: { url: server.url } }, inPod);
      server.commit({ v: 'moved on' });
      await run.step('a', 'git status; echo a > a');
      expect(await run.filesAfter('a')).toEqual({ v: '4', a: 'a\n' });
    },
  );

  it('prefers a branch to a tag of the same name, and warns', async () => {
    const server = await serveGit({ files: {} });
    server.git('tag', 'main');
    const commit = server.commit();
    const run = await WorkspaceRun.of({ git: { url: server.url, ref: 'main' } });
    expect([run.commit, run.warnings]).toEqual([commit, [expect.stringContaining('write refs/tags/main')]]);
  });

  it('names a ref that is missing', async () => {
    const { url, git } = await serveGit({ files: {} });
    expect(await refusal({ git: { url, ref: 'mian' } })).toEqual(
      permanent('RefNotFound', 'no branch or tag "mian". Did you mean "main"?'),
    );
    expect(await refusal({ git: { url, ref: 'f'.repeat(40) } })).toEqual(permanent('RefNotFound', 'f'.repeat(40)));
    git('update-ref', '-d', 'refs/heads/main');
    expect(await refusal({ git: { url } })).toEqual(permanent('RefNotFound', 'It is empty'));
  });
});

describe('access', () => {
  const password = `p@ss "w'ord$(x)\\n%s`;
  const secrets = (keys: Record<string, string>) => ({
    SKILLWAVE_SECRETS_DIR: scratch(
      Object.fromEntries(Object.entries(keys).map(([key, value]) => [`git/${key}`, value])),
    ),
  });

  it('logs in with any password, and says what is wrong with one without showing it', async () => {
    const { url, git } = await serveGit({ password, files: {} });
    const source = { git: { url, secret: 'git' } };
    const run = await WorkspaceRun.of(source, {
      ...inPod,
      ...secrets({ username: GIT_USER, password: `${password}\n` }),
    });
    expect(run.commit).toBe(git('rev-parse', 'HEAD'));

    const wrong = await refusal(source, secrets({ username: GIT_USER, password: 'mistaken' }));
    expect(wrong).toEqual(permanent('GitAuthenticationFailed', 'refused the credentials in the Secret "git"'));
    expect(wrong.message).not.toContain('mistaken');
    expect(await refusal({ git: { url } })).toEqual(permanent('GitAuthenticationFailed', 'needs credentials'));
    expect(await refusal(source)).toEqual(permanent('SecretMissing', '--secrets DIR'));
    expect(await refusal(source, inPod)).toEqual(permanent('SecretMissing', "in the Workflow's namespace"));
    expect(await refusal(source, secrets({ token: 'x' }))).toEqual(permanent('SecretInvalid', 'Its keys are token.'));
  });

  it("uses the user's credential helper in a local run, but not in a pod", async () => {
    const { url, git } = await serveGit({ password: 'stored', files: {} });
    const HOME = scratch({
      '.gitconfig': '[credential]\nhelper = store\n',
      '.git-credentials': `http://${GIT_USER}:stored@${new URL(url).host}\n`,
    });
    expect((await WorkspaceRun.of({ git: { url } }, { HOME, GIT_DIR: '/nowhere' })).commit).toBe(
      git('rev-parse', 'HEAD'),
    );
    expect((await refusal({ git: { url } }, { HOME, ...inPod })).reason).toBe('GitAuthenticationFailed');
  });

  it("passes ssh the Secret's key and known hosts, and none of the worker's environment", async () => {
    const { dir, git } = await serveGit({ files: {} });
    const bin = scratch();
    const ssh = `#!/bin/sh\n{ echo "$@"; env; cat "$SKILLWAVE_GIT_KEYS"/*; } > ${bin}/seen\nexec git upload-pack ${dir}\n`;
    sh(bin, 'printf %s "$SCRIPT" > ssh', { SCRIPT: ssh });
    chmodSync(join(bin, 'ssh'), 0o755);
    const env = { ...inPod, PATH: `${bin}:${process.env.PATH}`, OPENAI_API_KEY: 'model-key' };
    const source = { git: { url: 'git@localhost:project.git', secret: 'git' } };
    const run = await WorkspaceRun.of(source, {
      ...env,
      ...secrets({ 'ssh-privatekey': 'KEY', known_hosts: 'HOSTS' }),
    });
    expect(run.commit).toBe(git('rev-parse', 'HEAD'));
    expect(readFileSync(join(bin, 'seen'), 'utf8')).toMatch(/StrictHostKeyChecking=yes.*\nKEY\nHOSTS$/s);
    expect(readFileSync(join(bin, 'seen'), 'utf8')).not.toContain('model-key');
    expect(await refusal(source, { ...env, ...secrets({ 'ssh-privatekey': 'KEY' }) })).toEqual(
      permanent('SecretInvalid', '"known_hosts"'),
    );
  });

  it('treats an unreachable server as retryable, and a missing repository as permanent', async () => {
    const server = await serveGit({ files: {} });
    expect(await refusal({ git: { url: `${server.url}-x` } })).toEqual(
      permanent('RepositoryNotFound', `${server.url}-x`),
    );
    await server.close();
    expect(await refusal({ git: { url: server.url } })).toMatchObject({ reason: 'GitUnavailable', retryable: true });
  });

  it('reads a local path only in a local run', async () => {
    const { dir, git } = await serveGit({ files: {} });
    for (const url of [dir, `file://${dir}`]) {
      expect((await WorkspaceRun.of({ git: { url } })).commit).toBe(git('rev-parse', 'HEAD'));
      expect(await refusal({ git: { url } }, inPod)).toEqual(permanent('InvalidWorkspace', 'is a local path'));
    }
  });

  it('refuses a bad address or ref before it runs git, and says so where git is missing', async () => {
    const { url } = await serveGit({ files: {} });
    const noGit = { PATH: scratch() };
    expect(await refusal({ git: { url: '--help' } }, noGit)).toEqual(
      permanent('InvalidWorkspace', 'workspace.git.url is not a repository URL'),
    );
    expect(await refusal({ git: { url, ref: '--all' } }, noGit)).toEqual(
      permanent('InvalidWorkspace', 'workspace.git.ref is "--all"'),
    );
    expect(await refusal({ git: { url } }, noGit)).toEqual(permanent('GitMissing', 'Install it'));
  });
});

it('warns of submodules and of LFS pointers', async () => {
  const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${'0'.repeat(64)}\nsize 12345\n`;
  const server = await serveGit({
    files: { 'art/logo.psd': pointer, 'about-lfs.md': pointer + 'Prose. '.repeat(200) },
  });
  sh(server.dir, 'git init -q vendor/lib; git -C vendor/lib commit -q --allow-empty -m One');
  server.commit();
  const run = await WorkspaceRun.of({ git: { url: server.url } });
  expect((await run.step('a', 'true')).changes).toBeUndefined();
  expect(run.warnings).toEqual([
    'Submodules are not checked out, so these folders are empty: "vendor/lib".',
    'Git LFS content is not fetched, so these files are pointers: "art/logo.psd".',
  ]);
});

describe('workspace.skills', () => {
  const skill = (name: string) => `---\nname: ${name}\ndescription: The skill ${name}.\n---\nBody of ${name}.\n`;

  async function loadLayer(run: WorkspaceRun) {
    const maps: ConfigMap[] = (await run.checkOut()).skills;
    return readConfigMaps(maps.slice(-1), new Map(maps.map((map) => [map.metadata.name, map])));
  }

  it('packs the folder, through a link inside the repository and through none that leaves it', async () => {
    const outside = scratch({ 'leak/SKILL.md': skill('leak') });
    const server = await serveGit({ files: { 'team/skills/style/SKILL.md': skill('style') } });
    symlinkSync('team/skills', join(server.dir, 'linked'));
    symlinkSync(outside, join(server.dir, 'away'));
    symlinkSync(join(outside, 'leak'), join(server.dir, 'team/skills/leak'));
    server.commit();
    const git = { url: server.url };
    const run = new WorkspaceRun({ git, skills: 'linked' });
    const layer = await loadLayer(run);
    expect([...layer.skills.values()].map(({ body }) => readCatalogText(layer, body).trim())).toEqual([
      'Body of style.',
    ]);
    expect(run.warnings).toEqual([expect.stringMatching(/^linked\/leak: is a symbolic link to outside/)]);
    for (const skills of ['away', '../..', outside]) {
      expect(await refusal({ git, skills })).toEqual(permanent('InvalidWorkspace', 'leads out of the repository'));
    }
    expect(await refusal({ git, skills: 'absent' })).toEqual(
      permanent('InvalidWorkspace', '"absent" is not a folder in commit'),
    );
  });

  it('loads no agent from a repository', async () => {
    const { url } = await serveGit({
      files: {
        'catalog/agent_skills/style/SKILL.md': skill('style'),
        'catalog/agent_providers/writer.yaml': 'id: writer\ntype: openai\nmodel: m\nrole: R\ngoal: G\nbackstory: B\n',
      },
    });
    const run = new WorkspaceRun({ git: { url }, skills: 'catalog' });
    const layer = await loadLayer(run);
    expect([[...layer.skills.keys()], layer.agents.size]).toEqual([['style'], 0]);
    expect(run.warnings).toEqual(['workspace.skills provides only skills, so these are left out: writer.']);
  });
});
