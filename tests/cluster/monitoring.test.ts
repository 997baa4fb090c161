import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { dashboardQueries, hasPrometheus, promtool, render, startPrometheus } from '../monitoring/prometheus.ts';
import { cluster } from './harness/kubectl.ts';
import { catalogMap, skillEntry, template, workflow } from './harness/namespace.ts';
import { controllers, leader, release, scrape } from './harness/release.ts';
import { createGate, it } from './harness/test.ts';

/** The API server on loopback, through which Prometheus reaches pods in any cluster. */
async function proxy() {
  const args = ['--kubeconfig', cluster.kubeconfig, 'proxy', '--port=0'];
  const child = spawn('kubectl', args, { stdio: ['ignore', 'pipe', 'ignore'] });
  for await (const line of createInterface(child.stdout)) {
    const [address] = /127\.0\.0\.1:\d+/.exec(line) ?? [];
    if (address) return { address, close: () => void child.kill() };
  }
  throw new Error('kubectl could not start a proxy.');
}

/** Builds a scrape target for each controller from its annotations, with the labels that discovery would add. */
async function scrapeConfig(address: string) {
  const static_configs = (await controllers()).map(({ metadata: { name, annotations = {} } = {} }) => {
    const pod = `/api/v1/namespaces/${release.namespace}/pods/${name}:${annotations['prometheus.io/port']}`;
    const __metrics_path__ = `${pod}/proxy${annotations['prometheus.io/path']}`;
    return { targets: [address], labels: { __metrics_path__, namespace: release.namespace, pod: name } };
  });
  return { job_name: 'skillwave', honor_labels: true, static_configs };
}

function chartRules(): string {
  const alerts = { configMap: true, selector: 'job="skillwave"', overrides: { SkillwaveWaveStalled: { for: '2s' } } };
  const { data } = render({ monitoring: { alerts } }).find(({ metadata }) => metadata.name === 'skillwave-alerts');
  return data['skillwave-rules.yaml'];
}

it.skipIf(!hasPrometheus)(
  'has Prometheus alert on a stalled wave until it recovers, and answer every query of the dashboard',
  async ({ space, serve, folder, expect, onTestFinished }) => {
    const api = await proxy();
    onTestFinished(api.close);
    const prometheus = await startPrometheus(folder({}), chartRules(), await scrapeConfig(api.address));
    try {
      const reply = createGate();
      await serve(({ prompt }) => (prompt.includes('HANG') ? reply.opened.then(() => 'done') : 'done'));
      const agents = [{ id: 'paid', type: 'openai', model: 'test-model', price: { input: 1, output: 2 } }];
      const steps = [
        { id: 'first', agent: 'paid', description: 'Work.' },
        { id: 'hangs', agent: 'paid', dependsOn: ['first'], description: 'HANG', stallTimeout: '5s', retries: 5 },
        { id: 'then', agent: 'paid', dependsOn: ['hangs'], description: 'Work.', skills: ['care'] },
        { id: 'sign', dependsOn: ['then'], approval: 'Go on?' },
      ];
      await space.apply(
        catalogMap('skills', { 'care.yaml': skillEntry('care', 'Take care.') }),
        template('yearly', { steps: [{ id: 'sign', approval: 'Go on?' }], schedule: { cron: '0 0 29 2 *' } }),
        workflow('watched', { agents, steps, budget: { usd: 100 } }),
      );

      const stalled = () => prometheus.alerts('SkillwaveWaveStalled');
      const labels = { namespace: space.name, workflow: 'watched', wave: '2' };
      const firing = expect.objectContaining({ state: 'firing', labels: expect.objectContaining(labels) });
      await expect.poll(stalled).toContainEqual(firing);
      expect(promtool(['check', 'metrics'], await scrape(await leader()))).toMatchObject({ status: 0, text: '' });

      reply.open();
      await expect.poll(async () => (await space.state('watched')).phase).toBe('Blocked');
      await expect.poll(async () => JSON.stringify(await stalled())).not.toContain(space.name);
      const hasData = async (expr: string) => (await prometheus.query(expr)).some(({ value }) => !Number.isNaN(value));
      async function withoutData() {
        const queries = dashboardQueries(space.name);
        const answers = await Promise.all(queries.map(({ expr }) => hasData(expr)));
        return queries.filter((_, index) => !answers[index]).map(({ title }) => title);
      }
      await expect.poll(withoutData).toEqual([]);
      const [cost] = await prometheus.query(`skillwave_cost_usd_total{namespace="${space.name}",model="test-model"}`);
      expect(cost?.value).toBeGreaterThan(0);
      await expect.poll(() => prometheus.alerts('SkillwaveNoLeader')).toEqual([]);
    } finally {
      await prometheus.stop();
    }
  },
);
