import { once } from 'node:events';
import { existsSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { repository } from '../tests/support/paths.ts';
import { launched, started, step, succeeded } from '../tests/support/run.ts';
import { scratch, writeFiles } from '../tests/support/scratch.ts';
import { createWrittenRun } from '../tests/ui/large-run.ts';
import { createApiClient } from '../tests/ui/server.ts';
import { createTokenAuthenticator } from './auth/authenticator.ts';
import { createLocalRunSource } from './runs/local.ts';
import { createUnavailableRunSource } from './runs/source.ts';
import { startHttpServer, type ServerOptions } from './server.ts';
import { createFolderSkillSource } from './skills/source.ts';

const skill = (name: string, body = 'Do it.', more = '') =>
  `---\nname: ${name}\ndescription: About ${name}.\n${more}---\n${body}\n`;

async function startServer(files: Record<string, string> = {}, options: Partial<ServerOptions> = {}) {
  const dir = scratch(files);
  const skills = createFolderSkillSource({ catalog: [dir] }, { env: {}, packageRoot: repository });
  const about = { local: true, place: 'here' };
  const runs = createUnavailableRunSource(new Error('none'));
  const authenticator = createTokenAuthenticator();
  const server = await startHttpServer({ about, authenticator, skills, runs, dist: dir, port: 0, ...options });
  onTestFinished(() => server.close());
  const read = (path: string) => readFileSync(join(dir, path), 'utf8');
  return { dir, read, address: new URL(server.address), api: createApiClient(server.address) };
}

async function httpGet(url: URL, headers = {}) {
  const [response] = await once(get(url, { headers }), 'response');
  return response.resume();
}

describe('the server', () => {
  it('requires its token for every path, in the query or as a bearer token', async () => {
    const { address, api } = await startServer();
    expect(address.hostname).toBe('127.0.0.1');
    for (const path of ['/', '/page.js', '/api/skills', '/api/runs', '/api/skills?token=', '/api/skills?token=wrong'])
      expect((await httpGet(new URL(path, address))).statusCode, path).toBe(401);
    expect((await httpGet(address)).statusCode).toBe(200);
    expect(await api('GET', '')).toMatchObject({ status: 200, place: 'here' });
    expect((await startServer()).address.search).not.toBe(address.search);
  });

  it('refuses a non-loopback host and a foreign origin, even with the token', async () => {
    const { address } = await startServer();
    const statusWith = async (headers: object) => (await httpGet(address, headers)).statusCode;
    for (const host of [`other.example:${address.port}`, `localhost.example:${address.port}`, 'localhost:1'])
      expect(await statusWith({ host }), host).toBe(403);
    for (const origin of ['http://other.example', 'null', 'http://127.0.0.1:1'])
      expect(await statusWith({ origin }), origin).toBe(403);
    expect(await statusWith({ origin: address.origin })).toBe(200);
    expect(await statusWith({ host: `localhost:${address.port}` })).toBe(200);
  });

  it('forbids loading from other origins, and sends no referrer', async () => {
    const { headers } = await httpGet((await startServer()).address);
    expect(headers['content-security-policy']).toMatch(/^default-src 'none'.*img-src 'self';.*require-trusted-types/);
    expect(headers['content-security-policy']).not.toMatch(/unsafe|\*|http/);
    expect(headers['referrer-policy']).toBe('no-referrer');
  });

  it("records a command under the request's identity, which the body can't choose", async () => {
    const home = scratch();
    const { run, commit } = await createWrittenRun(join(home, 'runs'), 'r');
    await commit(started([step('a')]), launched('a', 1), succeeded('a'));
    await run.evictOwner();
    const logger = { info() {}, warn() {} };
    const io = { env: { SKILLWAVE_HOME: home }, signal: new AbortController().signal, logger, packageRoot: repository };
    const authenticator = { urlQuery: '', authenticate: () => ({ user: 'alice' }) };
    const { api } = await startServer({}, { authenticator, runs: createLocalRunSource({}, io) });
    const path = '/runs/r/steps/a/feedback';
    expect(await api('POST', path, { event: 'correct', by: 'bob' })).toMatchObject({ status: 400 });
    expect(await api('POST', path, { event: 'correct' })).toMatchObject({ status: 200 });
    expect(await api('GET', '/runs/r/feedback')).toMatchObject({ debt: [{ event: 'correct', by: 'alice' }] });
  });

  it('says which flag to change if its port is in use', async () => {
    await expect(startServer({}, { port: Number((await startServer()).address.port) })).rejects.toThrow(
      /--port: \d+ is in use/,
    );
  });

  it('refuses a body with an unknown field, or over the limit', async () => {
    const { api } = await startServer();
    expect(await api('PUT', '/skills/a', { content: skill('a'), force: true })).toMatchObject({ status: 400 });
    expect(await api('PUT', '/skills/a', { content: skill('a', 'x'.repeat(2 ** 22)) })).toMatchObject({ status: 413 });
  });
});

describe('skills', () => {
  it('are listed with their layers, requirements, tools, diagnostics and cost', async () => {
    const { api, dir } = await startServer({
      'pr_review.yaml': 'id: pr_review\ndescription: Ours.\nrequired_env: [TRACKER]\ncontent: {body: Review it.}',
      'tides/SKILL.md': skill('tides', 'See [more](gone.md).', 'allowed-tools: Read Bash(git log:*)\n'),
      'broken/SKILL.md': '---\nname: broken\n',
    });
    const { skills, layers, problems } = await api('GET', '/skills');
    const find = (id: string) => skills.find((each: { id: string }) => each.id === id);
    expect(layers).toMatchObject([
      { name: 'shipped', editable: false },
      { name: dir, editable: true },
    ]);
    expect(find('pr_review')).toMatchObject({ layer: dir, overrides: ['shipped'], lacks: ['the variable TRACKER'] });
    expect(find('tides')).toMatchObject({
      allowedTools: ['Read', 'Bash(git log:*)'],
      problems: [{ message: expect.stringContaining('gone.md') }],
    });
    expect(await api('GET', '/skills/tides')).toMatchObject(find('tides'));
    expect(find('tides').tokens.body).toBeGreaterThan(0);
    expect(problems).toMatchObject([{ path: join(dir, 'broken/SKILL.md'), severity: 'error' }]);
    expect((await api('POST', '/skills/pr_review/preview')).prompt).toContain('Review it.');
  });

  it('are created only with a name of 1 to 64 lower-case letters, digits and hyphens', async () => {
    const { api, dir, read } = await startServer({ 'agent_skills/.keep': '' });
    for (const name of ['Upper', 'a_b', 'a b', 'é', 'a'.repeat(65), '../out', 'a/b', 'a\\b', '.git', 'a\n', 'a\0'])
      expect(await api('PUT', `/skills/${encodeURIComponent(name)}`, { content: 'Text.' }), name).toMatchObject({
        status: 400,
      });
    expect(readdirSync(dir, { recursive: true })).toHaveLength(2);
    const name = 'a-1'.padEnd(64, 'z');
    expect(await api('PUT', `/skills/${name}`, { content: skill(name) })).toMatchObject({ status: 201, id: name });
    expect(read(`agent_skills/${name}/SKILL.md`)).toBe(skill(name));
  });

  it('are found by id, wherever their files are, and expose only their own files', async () => {
    const { api, read } = await startServer({
      'deep/entry.yaml': 'id: Team Notes/v2\ndescription: Notes.\ncontent: {file: text.md}',
      'deep/text.md': 'Old.',
      'private.txt': 'Not a skill.',
    });
    const path = `/skills/${encodeURIComponent('Team Notes/v2')}`;
    const { version, files } = await api('GET', path);
    expect(files).toEqual(['deep/text.md', 'deep/entry.yaml']);
    expect(await api('PUT', path, { content: 'New.', version })).toMatchObject({ status: 200, body: 'New.' });
    for (const other of ['private.txt', '../private.txt', 'deep/../private.txt']) {
      expect(await api('GET', `${path}?path=${other}`)).toMatchObject({ status: 404 });
      expect(await api('PUT', path, { path: other, content: '', version })).toMatchObject({ status: 404 });
    }
    expect(read('private.txt')).toBe('Not a skill.');
  });

  it('are never read, written or deleted through a link that leaves the folder', async () => {
    const outside = scratch({ 'SKILL.md': skill('out') });
    const empty = scratch();
    const { api, dir } = await startServer({
      'own/SKILL.md': skill('own'),
      'file/notes.txt': '',
      'agent_tools/.keep': '',
    });
    symlinkSync(outside, join(dir, 'out'));
    symlinkSync(outside, join(dir, 'own/more'));
    symlinkSync(join(outside, 'SKILL.md'), join(dir, 'file/SKILL.md'));
    symlinkSync(empty, join(dir, 'agent_skills'));
    expect(await api('GET', '/skills/out')).toMatchObject({ status: 404 });
    expect(await api('DELETE', '/skills/out')).toMatchObject({ status: 404 });
    expect(await api('GET', '/skills/own?path=own/more/SKILL.md')).toMatchObject({ status: 404 });
    expect(await api('PUT', '/skills/new', { content: skill('new') })).toMatchObject({ status: 409 });
    expect(await api('DELETE', '/skills/own')).toMatchObject({ status: 200, deleted: ['own/SKILL.md'] });

    const library = await startServer({ 'file/notes.txt': '' });
    symlinkSync(empty, join(library.dir, 'out'));
    symlinkSync(join(outside, 'SKILL.md'), join(library.dir, 'file/SKILL.md'));
    for (const name of ['out', 'file'])
      expect(await library.api('PUT', `/skills/${name}`, { content: skill(name) })).toMatchObject({ status: 409 });
    expect(readdirSync(empty)).toEqual([]);
    expect(readFileSync(join(outside, 'SKILL.md'), 'utf8')).toBe(skill('out'));
  });

  it('are replaced atomically, by exactly one of several edits of the same version', async () => {
    const { api, dir, read } = await startServer({ 'a/SKILL.md': skill('a') });
    const { version } = await api('GET', '/skills/a');
    const before = statSync(join(dir, 'a/SKILL.md')).ino;
    const edits = ['one', 'two', 'three'].map((body) =>
      api('PUT', '/skills/a', { content: skill('a', body), version }),
    );
    const answers = await Promise.all(edits);
    expect(answers.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 409, 409]);
    expect(read('a/SKILL.md')).toBe(answers.find(({ status }) => status === 200).content);
    expect(statSync(join(dir, 'a/SKILL.md')).ino).not.toBe(before);
    expect(readdirSync(join(dir, 'a'))).toEqual(['SKILL.md']);
  });

  it('refuse a write or a deletion that is based on an old version', async () => {
    const { api, dir, read } = await startServer({ 'a/SKILL.md': skill('a') });
    const { version } = await api('GET', '/skills/a');
    writeFiles(dir, { 'a/SKILL.md': skill('a', 'Newer.') });
    expect(await api('PUT', '/skills/a', { content: skill('a'), version })).toMatchObject({ status: 409 });
    expect(await api('PUT', '/skills/a', { content: skill('a') })).toMatchObject({ status: 428 });
    expect(await api('DELETE', `/skills/a?version=${version}`)).toMatchObject({ status: 409 });
    expect(read('a/SKILL.md')).toContain('Newer.');
    await api('DELETE', '/skills/a');
    expect(await api('PUT', '/skills/a', { content: skill('a'), version })).toMatchObject({ status: 409 });
  });

  it('are not written if they would no longer load, and a preview writes nothing', async () => {
    const { api, read } = await startServer({ 'a/SKILL.md': skill('a') });
    const { version } = await api('GET', '/skills/a');
    for (const content of ['---\nname: a\n', '', skill('b')]) {
      expect(await api('PUT', '/skills/a', { content, version })).toMatchObject({ status: 422 });
      expect(await api('POST', '/skills/a/preview', { content })).toMatchObject({
        problems: expect.arrayContaining([expect.objectContaining({ severity: 'error' })]),
      });
    }
    expect((await api('POST', '/skills/a/preview', { content: skill('a', 'Draft.') })).prompt).toMatch(
      /## a.*\s+Draft\./,
    );
    expect(read('a/SKILL.md')).toBe(skill('a'));
  });

  it('are deleted without the skills inside them, or those that share their file', async () => {
    const entry = (id: string) => `  - {id: ${id}, description: D., content: {body: B.}}\n`;
    const { api, dir } = await startServer({
      'outer/SKILL.md': skill('outer'),
      'outer/notes/a.md': 'Notes.',
      'outer/inner/SKILL.md': skill('inner'),
      'both.yaml': `agent_skills:\n${entry('one')}${entry('two')}`,
    });
    expect(await api('DELETE', '/skills/outer')).toMatchObject({ status: 200 });
    expect(readdirSync(join(dir, 'outer'))).toEqual(['inner']);
    expect(await api('DELETE', '/skills/one')).toMatchObject({ status: 409 });
    expect(lstatSync(join(dir, 'both.yaml')).isFile()).toBe(true);
  });

  it("are not deleted while a tool's folder links to them", async () => {
    const { api, dir } = await startServer({ 'skills/a/SKILL.md': skill('a'), '.claude/skills/.keep': '' });
    symlinkSync('../../skills/a', join(dir, '.claude/skills/a'));
    expect(await api('DELETE', '/skills/a')).toMatchObject({
      status: 409,
      error: expect.stringContaining('also needed by .claude/skills/a/SKILL.md'),
    });
    expect(existsSync(join(dir, '.claude/skills/a/SKILL.md'))).toBe(true);
  });

  it('that are shipped can be overridden, and never changed', async () => {
    const { api, dir } = await startServer();
    const content = skill('pr_review', 'Ours.');
    expect(await api('PUT', '/skills/pr_review', { content })).toMatchObject({ status: 403 });
    expect(await api('DELETE', '/skills/pr_review')).toMatchObject({ status: 403 });
    expect(await api('PUT', '/skills/pr_review', { content, override: true })).toMatchObject({
      status: 201,
      overrides: ['shipped'],
    });
    expect(await api('DELETE', '/skills/pr_review')).toMatchObject({ status: 200 });
    expect(await api('GET', '/skills/pr_review')).toMatchObject({ layer: 'shipped' });
    expect(existsSync(dir)).toBe(true);
  });
});
