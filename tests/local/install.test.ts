import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { packCli } from '../../scripts/release/assets.ts';
import { repository } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

async function run(cwd: string, [program, ...args]: string[], env: NodeJS.ProcessEnv) {
  return (await promisify(execFile)(program!, args, { cwd, env, maxBuffer: Infinity })).stdout;
}

/** What npm needs to reach its registry, and nothing that could name a model or a cluster. */
const forNpm = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) =>
      /^(PATH|HOME|NODE_EXTRA_CA_CERTS|(https?|no)_proxy|npm_config_(registry|cache|userconfig))$/i.test(name),
    ),
  ),
  npm_config_audit: 'false',
  npm_config_prefer_offline: 'true',
};

/** A repository whose one commit is the work tree's sources. Installing builds, and must not rewrite the dist/ that other tests run. */
async function freshClone() {
  const copy = scratch();
  const listing = await run(
    repository,
    ['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard'],
    forNpm,
  );
  for (const file of listing.split('\0')) {
    if (file && existsSync(join(repository, file))) cpSync(join(repository, file), join(copy, file));
  }
  const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  await run(copy, [...git, 'init', '--quiet'], forNpm);
  await run(copy, [...git, 'add', '--all'], forNpm);
  await run(copy, [...git, 'commit', '--quiet', '--no-verify', '--message', 'Sources'], forNpm);
  return copy;
}

function readmeLine(start: string) {
  const lines = readFileSync(join(repository, 'README.md'), 'utf8').split('\n');
  const line = lines.find((each) => each.startsWith(start));
  if (!line) throw new Error(`The README has no command that starts with "${start}".`);
  return ['sh', '-c', line];
}

/** Checks that the installed CLI creates and runs a project, runs a shipped workflow, and serves the web UI. */
async function expectToWork(command: string) {
  const project = scratch();
  const env = { PATH: process.env.PATH, SKILLWAVE_HOME: scratch() };
  const skillwave = (...args: string[]) => run(project, [command, ...args], env);
  await skillwave('init');
  const shipped = join(realpathSync(command), '../../config/workflows/three_waves.yaml');
  const outputs = await Promise.all([
    skillwave('run', 'workflow.yaml', '--catalog', 'catalog'),
    skillwave('run', shipped),
  ]);
  expect(outputs).toEqual([expect.stringContaining('# Release notes'), expect.stringContaining('SKILL_ECHO_OK')]);

  const server = spawn(command, ['ui', '--local'], { env });
  onTestFinished(() => void server.kill());
  const address = String((await once(server.stdout, 'data'))[0]).trim();
  const linked = (await (await fetch(address)).text()).matchAll(/(?:src|href)="(.+?)"/g);
  const answers = await Promise.all([...linked].map(([, path]) => fetch(new URL(path!, address))));
  const types = answers.map(({ status, headers }) => `${status} ${headers.get('content-type')?.split(';')[0]}`);
  expect(types.sort()).toEqual(['200 image/svg+xml', '200 text/css', '200 text/javascript']);
}

it("works by the README's first command in a fresh clone, and then from the tarball that the README installs", async () => {
  const [clone, home] = [await freshClone(), scratch()];
  const prefix = join(home, '.local');
  const env = { ...forNpm, SKILLWAVE_HOME: scratch() };
  expect(await run(clone, readmeLine('npm ci'), env)).toContain('SKILL_ECHO_OK');
  await run(clone, readmeLine('npm install --global'), { ...env, HOME: home, npm_config_prefix: prefix });
  expect(await run(clone, ['git', 'status', '--porcelain'], env)).toBe('');
  rmSync(clone, { recursive: true });
  await expectToWork(join(prefix, 'bin/skillwave'));
});

it('works when installed from a git URL', async () => {
  const project = scratch({ 'package.json': '{"private": true}' });
  await run(project, ['npm', 'install', `git+${pathToFileURL(await freshClone()).href}`], forNpm);
  await expectToWork(join(project, 'node_modules/.bin/skillwave'));
});

it("works when installed from a release's package, offline and with no other package", async () => {
  const project = scratch({ 'package.json': '{"private": true}' });
  await run(project, ['npm', 'install', '--offline', `./${packCli(repository, project)}`], forNpm);
  expect(readdirSync(join(project, 'node_modules')).filter((name) => !name.startsWith('.'))).toEqual(['skillwave']);
  await expectToWork(join(project, 'node_modules/.bin/skillwave'));
});
