import { randomBytes } from 'node:crypto';
import { describe } from 'vitest';
import { GIT_USER, startGitServer } from '../support/git-server.ts';
import { cluster } from './harness/kubectl.ts';
import { workflow } from './harness/namespace.ts';
import { controllerLogs, leader, scrape } from './harness/release.ts';
import { createGate, it, modelSpec } from './harness/test.ts';
import { secret } from './harness/tools.ts';

const madeUp = (kind: string) => `${kind}-${randomBytes(12).toString('hex')}`;

/** How a service account's token starts: `{"alg"` in base64. */
const TOKEN_START = 'eyJhbGci';

/** All that the step's shell can read of its own container, and of the paths at which the worker keeps its secrets. */
const LOOK = `{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find /var/run/skillwave /var/run/secrets /tmp /skillwave/work -type f -exec cat {} +; } 2>/dev/null | tr '\\0' '\\n' | sort -u`;

/** The shell also prints its findings in ROT13, so that masking can't be the reason why a value is absent. */
const ROTATE = 'tr a-zA-Z n-za-mN-ZA-M';
const rotated = (text: string) =>
  text.replaceAll(/[a-z]/gi, (letter) =>
    String.fromCharCode(letter.charCodeAt(0) + (/[a-m]/i.test(letter) ? 13 : -13)),
  );

describe.concurrent("a step's shell", () => {
  it("has its own Secret, masked, and no model key, worker's token or git password", async ({
    space,
    serve,
    cli,
    expect,
    onTestFinished,
  }) => {
    const [key, password, own] = [madeUp('key'), madeUp('password'), madeUp('own')];
    const git = await startGitServer({ host: cluster.host, password, files: { 'README.md': 'A project.\n' } });
    onTestFinished(() => git.close());
    const looked = createGate();
    const commands = [`${LOOK} | ${ROTATE} >/tmp/found; grep -c '' /tmp/found`, LOOK, 'echo "token: $DEPLOY_TOKEN"'];
    const model = await serve(async ({ turn }) => {
      if (turn > 1) await looked.opened;
      return turn > 1 ? `It is ${own}.` : { calls: commands.map((command) => ({ name: 'shell', input: { command } })) };
    });
    await space.setEnvironment({ OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: key });
    await space.apply(
      secret('skillwave-env-git', { username: GIT_USER, password }),
      secret('skillwave-env-deploy', { DEPLOY_TOKEN: own }),
      workflow('curious', {
        ...modelSpec,
        workspace: { git: { url: git.url, secret: 'skillwave-env-git' } },
        steps: [{ id: 'look', tools: ['shell'], secrets: ['skillwave-env-deploy'], description: 'Look around.' }],
      }),
    );
    await expect.poll(() => model.requests.length, { timeout: 120_000 }).toBe(2);

    const pod = `job/${await space.jobOf('look')}`;
    const inPod = (name: string, script: string) => space.kubectl(['exec', pod, '-c', name, '--', 'sh', '-c', script]);
    const found = rotated(await inPod('tools', 'cat /tmp/found'));
    const workerHas = await inPod('worker', LOOK);
    const podLogs = await space.kubectl(['logs', pod, '--all-containers']);
    const objects = await space.kubectl(['get', 'jobs,pods,configmaps', '-o', 'json']);
    looked.open();
    const { output } = await space.succeeded('curious');

    expect(model.requests[0]?.headers.authorization).toBe(`Bearer ${key}`);
    expect(found).toContain(`DEPLOY_TOKEN=${own}`);
    expect(found).toContain('A project.');
    for (const value of [key, password, TOKEN_START]) {
      expect(workerHas, 'the same search in the worker').toContain(value);
      expect(found).not.toContain(value);
    }

    const transcript = (await cli(['logs', 'curious'])).stdout;
    expect(transcript).toContain('token: [masked]');
    expect(output).toBe('It is [masked].');
    const places = {
      podLogs,
      objects,
      transcript,
      toTheModel: JSON.stringify(model.requests.map(({ body }) => body)),
      summary: (await cli(['get', 'curious', '-o', 'json'])).stdout,
      stored: await space.kubectl(['get', 'workflows,events,runrecords,runblobs', '-o', 'json']),
      controllerLogs: await controllerLogs(),
      metrics: await scrape(await leader()),
    };
    for (const [place, text] of Object.entries(places)) {
      expect(text, place).not.toBe('');
      for (const value of [key, password, own, TOKEN_START]) expect(text, place).not.toContain(value);
    }
  });

  it("is not given a Secret that holds an agent's key, or one that is missing", async ({ space, serve, expect }) => {
    const key = madeUp('key');
    const model = await serve();
    await space.setEnvironment({ OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: key });
    const step = (name: string) => ({ id: 'a', tools: ['shell'], secrets: [name], description: 'Work.', retries: 0 });
    await space.apply(
      secret('skillwave-env-copy', { OTHER_NAME: key }),
      workflow('copied', { ...modelSpec, steps: [step('skillwave-env-copy')] }),
      workflow('absent', { ...modelSpec, steps: [step('skillwave-env-absent')] }),
    );

    await Promise.all([space.finished('copied'), space.finished('absent')]);
    const [copied, absent] = await Promise.all([space.state('copied'), space.state('absent')]);
    expect(copied).toEqual({ phase: 'Failed', text: expect.stringContaining('skillwave-env-copy') });
    expect(copied.text).not.toContain(key);
    expect(absent).toEqual({ phase: 'Failed', text: expect.stringContaining('skillwave-env-absent') });
    expect(model.requests).toEqual([]);
  });
});
