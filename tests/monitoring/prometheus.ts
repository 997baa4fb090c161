import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { delimiter, join } from 'node:path';
import { vi } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { repository } from '../support/paths.ts';

const chart = join(repository, 'charts/skillwave');
const env = {
  PATH: [process.env.PATH, join(process.env.CLUSTER_TOOLS ?? '/opt/cluster-tools', 'k8s/bin')].join(delimiter),
};

export const rulesFile = join(chart, 'monitoring/rules.yaml');

function run(program: string, args: string[], input?: string) {
  const { status, stdout, stderr } = spawnSync(program, args, { env, input, encoding: 'utf8' });
  return { status, stdout, text: `${stdout}${stderr}` };
}

export const promtool = (args: string[], input?: string) => run('promtool', args, input);

/** Debian's package `prometheus` has both programs. */
export const hasPrometheus = promtool(['--version']).status === 0;
export const hasHelm = run('helm', ['version']).status === 0;

/** Renders the chart with these values. Throws Helm's error message on failure. */
export function render(values: object) {
  const all = JSON.stringify({ crds: { install: false }, catalog: { install: false }, ...values });
  const { status, stdout, text } = run(
    'helm',
    ['template', 'skillwave', chart, '--kube-version=1.34.0', '-f', '-'],
    all,
  );
  if (status !== 0) throw new Error(text);
  return parseAllDocuments(stdout).flatMap((document) => document.toJS() ?? []);
}

export const dashboard: { panels: { title: string; type: string; targets?: { expr: string }[] }[] } = JSON.parse(
  readFileSync(join(chart, 'monitoring/dashboard.json'), 'utf8'),
);

/** Each panel's queries, with Grafana's variables filled in. */
export function dashboardQueries(namespace: string) {
  const fill = (expr: string) =>
    expr.replaceAll('$namespace', namespace).replaceAll(/\$__(rate_interval|range)/g, '5m');
  return dashboard.panels.flatMap(({ title, targets = [] }) =>
    targets.map(({ expr }) => ({ title, expr: fill(expr) })),
  );
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Starts a Prometheus on loopback that scrapes and evaluates rules every second. Its files go in `folder`. */
export async function startPrometheus(folder: string, rules: string, scrape: object) {
  const global = { scrape_interval: '1s', evaluation_interval: '1s' };
  writeFileSync(join(folder, 'rules.yaml'), rules);
  writeFileSync(
    join(folder, 'config.yaml'),
    stringify({ global, rule_files: ['rules.yaml'], scrape_configs: [scrape] }),
  );
  const address = `127.0.0.1:${await freePort()}`;
  const flags = ['--config.file=config.yaml', '--storage.tsdb.path=data', `--web.listen-address=${address}`];
  const child = spawn('prometheus', [...flags, '--log.level=error'], { cwd: folder, env, stdio: 'inherit' });
  const exited = once(child, 'exit');
  async function stop() {
    child.kill();
    await exited;
  }
  async function api(path: string) {
    const { data, error } = JSON.parse(await (await fetch(`http://${address}/api/v1/${path}`)).text());
    if (error) throw new Error(`${decodeURIComponent(path)}: ${error}`);
    return data;
  }
  await vi.waitFor(() => api('rules'), { timeout: 30_000 }).catch((error) => stop().then(() => Promise.reject(error)));
  return {
    stop,
    async query(expr: string): Promise<{ labels: Record<string, string>; value: number }[]> {
      const { result } = await api(`query?query=${encodeURIComponent(expr)}`);
      return result.map(({ metric, value }: { metric: object; value: [number, string] }) => ({
        labels: metric,
        value: Number(value[1]),
      }));
    },
    async alerts(name: string): Promise<{ state: string; labels: object; annotations: object }[]> {
      return (await api('alerts')).alerts.filter(
        ({ labels }: { labels: Record<string, string> }) => labels.alertname === name,
      );
    },
  };
}
