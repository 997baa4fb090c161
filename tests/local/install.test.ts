import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import { repository } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

async function run(cwd: string, [program, ...args]: string[], env = process.env) {
  return (await promisify(execFile)(program!, args, { cwd, env, maxBuffer: Infinity })).stdout;
}

/** A copy of the work tree's sources. Packing builds, and must not rewrite the dist/ that other tests run. */
async function copyOfSources() {
  const copy = scratch();
  const listing = await run(repository, ['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of listing.split('\0')) {
    if (file && existsSync(join(repository, file))) cpSync(join(repository, file), join(copy, file));
  }
  return copy;
}

const workflow = `
apiVersion: skillwave.dev/v1alpha1
kind: Workflow
metadata: {name: installed}
spec:
  agents: [{id: parrot, type: echo}]
  steps: [{id: greet, agent: parrot, skills: [echo_skill], description: Say hello.}]
`;

async function expectToWork(source: string) {
  const project = scratch({ 'package.json': '{"private": true}', 'workflow.yaml': workflow });
  await run(project, ['npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', source]);
  // Everything is bundled.
  expect(readdirSync(join(project, 'node_modules')).filter((name) => !name.startsWith('.'))).toEqual(['skillwave']);

  const command = [join(project, 'node_modules/.bin/skillwave'), 'run', 'workflow.yaml', '-o', 'json'];
  const result = JSON.parse(await run(project, command, { PATH: process.env.PATH, SKILLWAVE_HOME: scratch() }));
  expect(result).toMatchObject({ phase: 'Succeeded', output: expect.stringContaining('SKILL_ECHO_OK') });

  const server = spawn(command[0]!, ['ui', '--local'], { env: { PATH: process.env.PATH, SKILLWAVE_HOME: scratch() } });
  onTestFinished(() => void server.kill());
  const address = String((await once(server.stdout, 'data'))[0]).trim();
  const linked = (await (await fetch(address)).text()).matchAll(/(?:src|href)="(.+?)"/g);
  const answers = await Promise.all([...linked].map(([, path]) => fetch(new URL(path!, address))));
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 200]);
}

describe('installed outside the checkout, the command runs a workflow with a shipped skill, and serves its page', () => {
  it('from npm pack', async () => {
    const [sources, packed] = [await copyOfSources(), scratch()];
    symlinkSync(join(repository, 'node_modules'), join(sources, 'node_modules'));
    await run(sources, ['npm', 'pack', '--pack-destination', packed]);
    await expectToWork(join(packed, readdirSync(packed)[0]!));
  });

  it('from a git URL', async () => {
    const sources = await copyOfSources();
    const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
    await run(sources, [...git, 'init', '--quiet']);
    await run(sources, [...git, 'add', '--all']);
    await run(sources, [...git, 'commit', '--quiet', '--no-verify', '--message', 'Sources']);
    await expectToWork(`git+${pathToFileURL(sources).href}`);
  });
});
