import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { ControllerMetrics } from '../../controller/metrics/metrics.ts';
import { readControllerSettings } from '../../controller/settings.ts';
import { scratch } from '../support/scratch.ts';
import { dashboard, dashboardQueries, hasHelm, hasPrometheus, promtool, render, rulesFile } from './prometheus.ts';

const plain = parse(readFileSync(rulesFile, 'utf8'));
type Objects = ReturnType<typeof render>;
const find = (objects: Objects, kind: string, name = 'skillwave') =>
  objects.find((each) => each.kind === kind && each.metadata.name === name);
const getPodTemplate = (objects: Objects) => find(objects, 'Deployment').spec.template;
const alerts = (values: object) => ({ monitoring: { alerts: { prometheusRule: true, ...values } } });

it('puts wave health first on the dashboard', () => {
  expect(dashboard.panels.slice(0, 2).map(({ title }) => title)).toEqual(['Wave health', 'Unhealthy waves']);
});

it('queries only metrics that the controller exports, in rules and panels', () => {
  const known = new ControllerMetrics().registry.getMetricsAsArray().map(({ name }) => name);
  const asked = JSON.stringify([plain, dashboardQueries('')]).match(/skillwave_\w+/g)!;
  expect(asked.filter((name) => !known.includes(name.replace(/_bucket$/, '')))).toEqual([]);
});

describe.skipIf(!hasHelm)('with helm, the chart', () => {
  it("by default has scrape annotations, none of the operator's kinds, and no tracing", () => {
    const objects = render({ podAnnotations: { team: 'a' } });
    expect(getPodTemplate(objects).metadata.annotations).toMatchObject({
      team: 'a',
      'prometheus.io/scrape': 'true',
      'prometheus.io/port': '9090',
    });
    expect(JSON.stringify(objects)).not.toMatch(/monitoring\.coreos\.com|TRACING|OTEL_/);
  });

  it("scrapes the Service's metrics port once, and keeps each run's namespace", () => {
    const objects = render({ monitoring: { serviceMonitor: { enabled: true, labels: { release: 'stack' } } } });
    const { metadata, spec } = find(objects, 'ServiceMonitor');
    const service = find(objects, 'Service');
    expect(metadata.labels.release).toBe('stack');
    expect(service.metadata.labels).toMatchObject(spec.selector.matchLabels);
    expect(spec.endpoints).toEqual([{ port: 'metrics', interval: '30s', honorLabels: true }]);
    expect(service.spec.ports).toContainEqual(expect.objectContaining({ name: 'metrics' }));
    expect(getPodTemplate(objects).metadata.annotations).toBeUndefined();
  });

  it('holds the same rules in each form, and the dashboard', () => {
    const objects = render({
      monitoring: { alerts: { prometheusRule: true, configMap: true }, dashboard: { enabled: true } },
    });
    expect(find(objects, 'PrometheusRule').spec).toEqual(plain);
    expect(parse(find(objects, 'ConfigMap', 'skillwave-alerts').data['skillwave-rules.yaml'])).toEqual(plain);
    const { metadata, data } = find(objects, 'ConfigMap', 'skillwave-grafana');
    expect(metadata.labels.grafana_dashboard).toBe('1');
    expect(JSON.parse(data['skillwave.json'])).toEqual(dashboard);
  });

  it("overrides an alert's threshold, wait and labels, drops one, and links to the published runbook", () => {
    const overrides = {
      SkillwaveRunBlocked: { above: 60, for: '3m', labels: { severity: 'page', team: 'a' } },
      SkillwaveWaveStalled: { enabled: false },
    };
    const monitoring = { docsUrl: 'https://docs.example.com/skillwave/', alerts: { prometheusRule: true, overrides } };
    const { rules } = find(render({ monitoring }), 'PrometheusRule').spec.groups[0];
    expect(rules).toHaveLength(plain.groups[0].rules.length - 1);
    expect(rules[0]).toMatchObject({
      expr: expect.stringMatching(/\) > 60$/),
      for: '3m',
      labels: { severity: 'page', team: 'a' },
      annotations: { runbook_url: 'https://docs.example.com/skillwave/runbook.md#skillwaverunblocked' },
    });
  });

  it.skipIf(!hasPrometheus)('puts the selector on every series, in rules that promtool accepts', () => {
    const { spec } = find(render(alerts({ selector: 'job=~"blue$1"' })), 'PrometheusRule');
    const expressions = spec.groups[0].rules.map(({ expr }: { expr: string }) => expr).join('\n');
    expect(expressions.match(/skillwave_\w+\{job=~"blue\$1",/g)).toHaveLength(expressions.match(/skillwave_/g).length);
    const folder = scratch({ 'rules.yaml': JSON.stringify(spec) });
    expect(promtool(['check', 'rules', join(folder, 'rules.yaml')])).toMatchObject({ status: 0 });
  });

  it('gives the controller its receiver, and its headers from a Secret', () => {
    const tracing = { endpoint: 'http://collector:4318', headersSecret: 'otlp' };
    const env: { name: string; value?: string }[] = getPodTemplate(render({ tracing })).spec.containers[0].env;
    const settings = readControllerSettings(Object.fromEntries(env.map(({ name, value = 'given' }) => [name, value])));
    expect(settings).toMatchObject({ SKILLWAVE_TRACING: { endpoint: tracing.endpoint, content: false } });
    expect(env).toContainEqual({
      name: 'OTEL_EXPORTER_OTLP_HEADERS',
      valueFrom: { secretKeyRef: { name: 'otlp', key: 'headers' } },
    });
  });

  it.each([
    [
      alerts({ overrides: { Stalled: { for: '1m' } } }),
      /"Stalled", which is no alert. There are: SkillwaveWaveStalled/,
    ],
    [alerts({ overrides: { SkillwaveNoLeader: { above: 1 } } }), /this alert has no threshold/],
    [{ monitoring: { alerts: { selector: 'job="a"' } } }, /no effect unless/],
    [{ tracing: { content: true } }, /no endpoint/],
    [{ tracing: { endpoint: 'collector:4317' } }, /endpoint/],
    [{ tracing: { endpoint: 'http://collector:otlp' } }, /tracing.endpoint is not a valid URL/],
    [{ storage: { s3: { endpoint: 'http://:9000', bucket: 'b', secret: 's' } } }, /s3.endpoint is not a valid URL/],
    [{ storage: { namespaceBudget: '1Gi' } }, /namespaceBudget \(1Gi\) is more than storage.installBudget \(512Mi\)/],
  ])('refuses %j', (values, message) => {
    expect(() => render(values)).toThrow(message);
  });

  it.each(['proxy:port', 'proxy:70000', 'ann:pass#word@proxy:3128', 'ann:12/34@proxy', 'ann:100%@proxy'])(
    'refuses the proxy http://%s, and does not print it',
    (address) => {
      const rendering = () => render({ proxy: { url: `http://${address}` } });
      expect(rendering).toThrow('proxy.url is not a valid URL');
      expect(rendering).not.toThrow(address);
    },
  );

  it.each([
    { proxy: { url: 'http://ann:pass%23word@proxy.example.com:3128/' } },
    { proxy: { url: 'http://[fd00::1]:3128' } },
    { tracing: { endpoint: 'https://otlp_gateway/otlp' } },
    { storage: { namespaceBudget: '1024Mi', installBudget: '1Gi' } },
  ])('accepts %j', (values) => {
    expect(() => render(values)).not.toThrow();
  });
});
