import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { readControllerSettings } from '../../controller/settings.ts';
import { repository } from '../support/paths.ts';
import { helm } from './harness/kubectl.ts';
import { chart } from './harness/release.ts';
import { it } from './harness/test.ts';

async function render(namespace: string, settings: string) {
  const flags = ['--kube-version', '1.34.0', '--set', `crds.install=false,catalog.install=false,${settings}`];
  const text = await helm(['template', 'other', chart, '-n', namespace, ...flags]);
  const objects = parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
  return { text, ofKind: (wanted: string) => objects.filter(({ kind }) => kind === wanted) };
}

describe.concurrent('the chart', () => {
  it('with every option on, is accepted by the API server and parsed by the controller', async ({ space, expect }) => {
    const { text, ofKind } = await render(
      space.name,
      `watchNamespaces={${space.name}},storage.s3.bucket=runs,storage.s3.secret=s3,storage.runBudget=1Gi,` +
        'networkPolicy.enabled=true,networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prometheus',
    );
    expect(await space.kubectl(['apply', '--dry-run=server', '-f', '-'], text)).toMatch(
      /networkpolicy[^]*poddisruptionbudget/,
    );
    expect(ofKind('ClusterRoleBinding').map(({ roleRef }) => roleRef.name)).toEqual(['other-skillwave-tokens']);
    const env: { name: string; value?: string }[] = ofKind('Deployment')[0].spec.template.spec.containers[0].env;
    expect(
      readControllerSettings(Object.fromEntries(env.map(({ name, value = 'given' }) => [name, value]))),
    ).toMatchObject({
      SKILLWAVE_STORAGE: { runBytes: 2 ** 30, installBytes: 2 ** 29, checkpointRetentionMs: 7 * 86_400_000 },
      SKILLWAVE_S3: { bucket: 'runs' },
    });
  });

  it('exposes no metrics port if no peer is named, and lets a single replica be drained', async ({ expect }) => {
    const { ofKind } = await render('any', 'networkPolicy.enabled=true,replicas=1');
    expect(ofKind('NetworkPolicy')[0].spec.ingress).toMatchObject([{ ports: [{ port: 'grpc' }] }]);
    expect(ofKind('PodDisruptionBudget')).toEqual([]);
  });

  it('refuses settings that would have no effect, or that it cannot read', async ({ expect }) => {
    await expect(render('any', 'storage.s3.secret=s3')).rejects.toThrow('no bucket');
    await expect(render('any', 'storage.runBudget=64MB')).rejects.toThrow('runBudget');
  });

  it('documents a NetworkPolicy for workers that the API server accepts', async ({ space, expect }) => {
    const manual = readFileSync(join(repository, 'docs/operating/install.md'), 'utf8');
    const [policy] = /apiVersion: networking[^`]+/.exec(manual) ?? [];
    expect(await space.kubectl(['apply', '--dry-run=server', '-f', '-'], policy)).toContain('skillwave-workers');
  });
});
