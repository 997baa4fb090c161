import { GenericContainer, Wait } from 'testcontainers';
import type { StartedTestContainer } from 'testcontainers';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { cluster } from './harness/kubectl.ts';

describe('the image', () => {
  let container: StartedTestContainer;

  beforeAll(async () => {
    container = await new GenericContainer(cluster.image)
      .withNetworkMode('none')
      .withCommand(['sh', '-c', 'echo started; exec sleep 600'])
      .withWaitStrategy(Wait.forLogMessage('started'))
      .start();
  });
  afterAll(() => container?.stop());

  it('runs as a user who is not root and may not change the programs', async () => {
    expect((await container.exec(['id', '-u'])).stdout.trim()).toBe('1000');
    expect((await container.exec(['find', '/app/dist', '/app/config', '-writable'])).output).toBe('');
  });

  it('runs a shipped workflow with the CLI on its PATH', async () => {
    const command = ['skillwave', 'run', '/app/config/workflows/workflow_agent_skills_smoke.yaml', '--model', 'echo'];
    const { exitCode, stdout } = await container.exec(command, { workingDir: '/tmp' });
    expect(stdout).toContain('## Attached skills');
    expect(exitCode).toBe(0);
  });

  it("has a compile cache that Node accepts for the worker's code", async () => {
    const env = { NODE_DEBUG_NATIVE: 'COMPILE_CACHE' };
    const { exitCode, stderr } = await container.exec(['node', '/app/dist/worker.js', '--warm'], { env });
    expect(exitCode).toBe(0);
    expect(stderr).toMatch(/dist\/worker\.js was accepted/);
    expect(stderr).not.toMatch(/was (rejected|not initialized)/);
  });

  it('holds the licences of what it bundles, and no node_modules', async () => {
    expect(await container.exec(['find', '/app', '-name', 'node_modules'])).toMatchObject({ exitCode: 0, output: '' });
    const { stdout } = await container.exec(['grep', '^@grpc/grpc-js ', '/app/dist/THIRD-PARTY-LICENSES.txt']);
    expect(stdout).toContain('(Apache-2.0)');
  });
});
