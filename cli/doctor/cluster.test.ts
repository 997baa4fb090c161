import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { packCatalog } from '../../core/catalog/pack/config-maps.ts';
import manifest from '../../package.json' with { type: 'json' };
import { answer, scriptedApi } from '../../tests/support/api-server.ts';
import { repository } from '../../tests/support/paths.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { manifestText } from '../../tests/support/workflow.ts';
import type { ClusterCatalogOptions } from '../../client/cluster/catalogs.ts';
import { readWorkflowFile } from '../input/workflow.ts';
import { MIN_KUBERNETES_MINOR } from './access.ts';
import { checkCluster } from './cluster.ts';
import { CheckRunner } from './findings.ts';
import type { DoctorSubject } from './workflow.ts';

const read = (path: string) => readFileSync(join(repository, path), 'utf8');
const install = parseAllDocuments(read('deploy/skillwave.yaml')).map((each) => each.toJS());
const ofKind = (wanted: string) => structuredClone(install.filter(({ kind }) => kind === wanted));
const shipped = loadCatalogFolder(join(repository, 'config'));

const TEAM = '/api/v1/namespaces/team';
const SYSTEM = '/api/v1/namespaces/skillwave-system';
const paths = {
  openApi: '/openapi/v3/apis/skillwave.dev/v1alpha1',
  deployments: '/apis/apps/v1/deployments',
  lease: '/apis/coordination.k8s.io/v1/namespaces/skillwave-system/leases/skillwave',
  workflows: '/apis/skillwave.dev/v1alpha1/namespaces/team/workflows',
  rights: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
  secret: `${TEAM}/secrets/skillwave-env`,
  quotas: `${TEAM}/resourcequotas`,
};

/** Responses by path: an object, a list's items, a status, or a function that returns one of those. */
type Answers = Record<string, unknown>;

function openApi(edit = (text: string) => text) {
  const schemas = ofKind('CustomResourceDefinition').map(({ spec }) => ({
    ...JSON.parse(edit(JSON.stringify(spec.versions[0].schema.openAPIV3Schema))),
    'x-kubernetes-group-version-kind': [{ kind: spec.names.kind }],
  }));
  return { components: { schemas: { ...schemas } } };
}

function deployment(settings: Record<string, unknown> = {}, readyReplicas = 2) {
  const [found] = ofKind('Deployment');
  for (const variable of found.spec.template.spec.containers[0].env) {
    if (variable.name in settings) variable.value = JSON.stringify(settings[variable.name]);
  }
  return { ...found, status: { readyReplicas } };
}

const lease = (at: number) => ({
  spec: { holderIdentity: 'one@10.0.0.1', leaseDurationSeconds: 15, renewTime: new Date(at).toISOString() },
});

const healthy = (): Answers => ({
  '/version': { gitVersion: 'v1.34.3' },
  '/apis/authentication.k8s.io/v1/selfsubjectreviews': { status: { userInfo: { username: 'ann' } } },
  [paths.rights]: { status: { allowed: true } },
  [paths.openApi]: openApi(),
  [paths.deployments]: [deployment()],
  [paths.lease]: () => lease(Date.now()),
  [TEAM]: { metadata: { name: 'team', labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } } },
  [paths.secret]: { data: { OPENAI_API_KEY: 'c2VjcmV0' } },
  [paths.quotas]: [],
  [paths.workflows]: [],
  [`${TEAM}/configmaps`]: [],
  [`${SYSTEM}/configmaps`]: ofKind('ConfigMap'),
});

/** Returns each finding that is not `ok`, as a line. */
async function listProblems(
  changes: Answers,
  spec?: object,
  more: ClusterCatalogOptions & Partial<DoctorSubject> = {},
) {
  const answers = { ...healthy(), ...changes };
  const { api, signal } = await scriptedApi(({ url }, response) => {
    const given = answers[url.pathname] ?? 404;
    const found: unknown = typeof given === 'function' ? given() : given;
    if (typeof found === 'number') return answer(response, found, { message: `status ${found}` });
    return answer(response, 200, Array.isArray(found) ? { items: found, metadata: {} } : Object(found));
  });
  const file = spec && join(scratch({ 'test.yaml': manifestText(spec) }), 'test.yaml');
  const { definition } = await readWorkflowFile(file ?? join(repository, 'config/workflows/three_waves.yaml'), {});
  const subject = { definition, hasFile: true, folders: new Map(), localCatalog: shipped, probe: false, ...more };
  const runner = new CheckRunner(60_000, signal);
  await checkCluster(runner, { api, namespace: 'team' }, subject, more);
  expect(JSON.stringify(runner.findings)).not.toMatch(/c2VjcmV0|placeholder/);
  return runner.findings.flatMap(({ status, check, message, mend = '' }) =>
    status === 'ok' ? [] : `${status} ${check}: ${message} ${mend}`,
  );
}

const like = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));
const onAgent = (agent: object, step = {}) => ({
  agents: [{ id: 'm', ...agent }],
  steps: [{ id: 'a', agent: 'm', description: 'Go.', ...step }],
});
const quota = (hard: object, used = {}, spec = {}) => ({
  [paths.quotas]: [{ metadata: { name: 'q' }, spec: { hard, ...spec }, status: { used } }],
});
const storing = (...mebibytes: number[]) => ({
  [paths.workflows]: mebibytes.map((size) => ({
    metadata: { name: 'done' },
    status: { phase: 'Succeeded', storage: { bytes: size * 2 ** 20 } },
  })),
});
const budgets = (namespaceBudget: string) => ({
  [paths.deployments]: [
    deployment({
      SKILLWAVE_STORAGE: { runBudget: '64Mi', installBudget: '512Mi', namespaceBudget, checkpointRetention: '7d' },
    }),
  ],
});
const held = { phase: 'Pending', reason: 'StorageFull', message: 'the install has used its storage budget' };

it("passes the chart's default install, and matches the chart's minimum Kubernetes version", async () => {
  expect(await listProblems({}, onAgent({ type: 'openai' }))).toEqual([]);
  expect(parse(read('charts/skillwave/Chart.yaml')).kubeVersion).toBe(`>=1.${MIN_KUBERNETES_MINOR}.0-0`);
});

const older = deployment();
older.metadata.labels['app.kubernetes.io/version'] = '0.0.1';
const pulling = { status: { containerStatuses: [{ state: { waiting: { reason: 'ImagePullBackOff' } } }] } };
const profiles = {
  host: { namespaces: ['team'], volumes: [{ name: 'v', hostPath: { path: '/data' } }] },
  others: { namespaces: ['other'], volumes: [{ name: 'v', nfs: {} }] },
};

it.each<[string, Answers, ...RegExp[]]>([
  ['old Kubernetes', { '/version': { gitVersion: 'v1.29.9-eks' } }, /^error cluster: .*too old.*1\.30/, /^skipped/],
  ['an expired token', { '/version': 401 }, /^error cluster: .*refuses your credentials\. Log in/, /^skipped/],
  ['another kind of server', { '/version': {} }, /^error cluster: .*no version of Kubernetes/, /^skipped/],
  ['no CRDs', { [paths.openApi]: 404 }, /^error crds: .*no CRD for Workflow, .*Install or upgrade/],
  [
    'CRDs without a field',
    { [paths.openApi]: openApi((text) => text.replaceAll('"dependsOn":', '"after":')) },
    /^error crds: .*Workflow\.spec\.steps\[\]\.dependsOn/,
  ],
  [
    'CRDs without a choice',
    { [paths.openApi]: openApi((text) => text.replace('"PerStep",', '')) },
    /^error crds: .*Workflow\.spec\.pods=PerStep/,
  ],
  [
    'newer CRDs',
    { [paths.openApi]: openApi((text) => text.replace('"dependsOn":', '"novel":{},"dependsOn":')) },
    /^warning crds: .*novel.*Upgrade the CLI/,
  ],
  ['no controller', { [paths.deployments]: [] }, /^error controller: .*Install the chart/, /^skipped catalog/],
  [
    'a controller that is not ready',
    { [paths.deployments]: [deployment({}, 0)], [`${SYSTEM}/pods`]: [pulling] },
    /^error controller: .*0 of 2 replicas ready \(ImagePullBackOff\).*kubectl -n skillwave-system describe/,
  ],
  [
    'one replica down',
    { [paths.deployments]: [deployment({}, 1)], [`${SYSTEM}/pods`]: 403 },
    /^warning controller: .*1 of 2/,
  ],
  [
    'another version',
    { [paths.deployments]: [older] },
    new RegExp(`^warning controller: .*0.0.1.*${manifest.version}`),
  ],
  [
    'a namespace that is not served',
    { [paths.deployments]: [deployment({ SKILLWAVE_WATCH_NAMESPACES: ['other'] })] },
    /^error controller: No controller serves namespace team.*watchNamespaces/,
  ],
  ['two installs', { [paths.deployments]: [deployment(), deployment()] }, /^error controller: Several installs/],
  ['a Lease that nobody renews', { [paths.lease]: lease(0) }, /^error leader: .*kubectl -n skillwave-system logs/],
  ["a leader whose clock is not this machine's", { [paths.lease]: () => lease(Date.now() - 3_600_000) }],
  ['no rights', { [paths.rights]: { status: { allowed: false } } }, /^error rights: .*skillwave-view/],
  ['no namespace', { [TEAM]: 404 }, /^error namespace: .*kubectl create namespace team/],
  ['a namespace that is ending', { [TEAM]: { metadata: { deletionTimestamp: 'now' } } }, /^error namespace: .*deleted/],
  [
    'a profile that Pod Security refuses',
    { [paths.deployments]: [deployment({ SKILLWAVE_PROFILES: profiles })] },
    /^warning pod-security: .*"host".*hostPath/,
  ],
  [
    'a quota with just room',
    quota({ cpu: '300m', 'limits.memory': '1.5Gi', services: '0' }, { cpu: '250m', 'limits.memory': '1Gi' }),
  ],
  ['a full quota', quota({ pods: '2' }, { pods: '2' }), /^warning quota: .*2 of 2 pods in use/],
  ['a quota that no step fits', quota({ 'limits.cpu': '1' }), /^error quota: .*needs 2\..*worker\.resources/],
  ['a quota for other pods', quota({ pods: '0' }, {}, { scopes: ['BestEffort'] })],
  ['storage with room', storing(150, 150)],
  ['storage that is nearly full', storing(160, 160), /^warning storage: .*320 MiB.*384 MiB/],
  [
    'a namespace at its storage budget',
    { ...storing(4, 4), ...budgets('8Mi') },
    /^error storage: .*8 MiB, so no step starts\. Delete.*storage\.namespaceBudget/,
  ],
  ['one namespace that fills the install', { ...storing(512), ...budgets('512Mi') }, /^error storage: .*installBudget/],
  [
    'a run that waits for storage that others use',
    { [paths.workflows]: [{ metadata: { name: 'late' }, status: held }] },
    /^error storage: .*late\. the install has used/,
  ],
  ['no Secret', { [paths.secret]: 404 }, /^warning secret: .*create secret generic skillwave-env/],
  ['an empty key', { [paths.secret]: { data: { A: '' } } }, /^warning secret: .*empty: A/],
  [
    'no pull Secret',
    { [paths.deployments]: [deployment({ SKILLWAVE_WORKER_PULL_SECRETS: ['pull'] })] },
    /^error secret: There is no Secret pull/,
  ],
  [
    'no catalog',
    { [`${SYSTEM}/configmaps`]: [] },
    /^error catalog: .*catalog push DIR --name default -n team/,
    /^skipped model/,
  ],
  ['a check that breaks', { [paths.quotas]: 500 }, /^error quota: Not checked: status 500/],
])('reports %s', async (_, changes, ...expected) => {
  expect(await listProblems(changes)).toEqual(like(...expected));
});

it.each<[string, object, Answers, ...RegExp[]]>([
  ['a key that the Secret lacks', onAgent({ type: 'anthropic' }), {}, /^error model: .*Set ANTHROPIC_API_KEY/],
  [
    'a misspelt key',
    onAgent({ type: 'openai' }),
    { [paths.secret]: { data: { 'openai-api-key': 'eA==' } } },
    /has "openai-api-key"/,
  ],
  ['an address in the Secret', onAgent({ type: 'vllm' }), { [paths.secret]: { data: { VLLM_BASE_URL: 'eA==' } } }],
  ['an address on loopback', onAgent({ type: 'ollama' }), {}, /^error model: .*the pod itself\. Set OLLAMA_HOST/],
  [
    'a profile that the install lacks',
    onAgent({ type: 'echo' }, { profile: 'gpu' }),
    {},
    /^error workflow: .*no profile "gpu"/,
  ],
  [
    "a step's Secret",
    { steps: [{ id: 'a', run: 'true', secrets: ['skillwave-env-git'] }] },
    {},
    /^error secret: There is no Secret skillwave-env-git, which step "a" names/,
  ],
])('checks a workflow with %s', async (_, spec, changes, ...expected) => {
  expect(await listProblems(changes, spec)).toEqual(like(...expected));
});

describe('catalogs', () => {
  const folderWith = (body: string) =>
    loadCatalogFolder(scratch({ 'agent_skills/a.yaml': `id: a\ndescription: A.\ncontent: {body: ${body}}` }));
  function pushed(name: string, isWhole: boolean): Answers {
    const parts = packCatalog(folderWith('One.'), { name, namespace: 'team' });
    const index = parts.pop();
    const held = (isWhole ? parts : []).map((part) => [`${TEAM}/configmaps/${part.metadata.name}`, part]);
    return { [`${TEAM}/configmaps`]: [index], ...Object.fromEntries(held) };
  }

  it('fails on a missing part of the selected catalog, and warns about one in another', async () => {
    expect(await listProblems(pushed('default', false))).toEqual(
      like(/^error catalog: .*is incomplete/, /^skipped model/),
    );
    expect(await listProblems(pushed('other', false))).toEqual(like(/^warning catalog: Catalog "other" is incomplete/));
  });

  it('reports a skill that was edited but not pushed', async () => {
    const against = (body: string) =>
      listProblems(pushed('default', true), undefined, { folders: new Map([['mine', folderWith(body)]]) });
    expect(await against('One.')).toEqual([]);
    expect(await against('Two.')).toEqual(like(/^warning catalog: .*versions: a\. Run: skillwave catalog push mine/));
  });
});

describe('a user with few permissions', () => {
  const inNamespaces = ['team', 'skillwave-system'].map((name) => `/apis/apps/v1/namespaces/${name}/deployments`);
  const closed = [paths.deployments, ...inNamespaces, TEAM, paths.secret, paths.quotas, `${TEAM}/configmaps`];
  const denied = Object.fromEntries(closed.map((path) => [path, 403]));

  it('sees which checks were skipped, and no error', async () => {
    const found = await listProblems(
      { ...denied, [paths.workflows]: [] },
      onAgent({ type: 'openai' }, { skills: ['pr_review'] }),
    );
    const checks = ['controller', 'namespace', 'quota', 'secret', 'catalog', 'catalog', 'model'];
    expect(found.map((line) => line.split(':')[0])).toEqual(checks.map((check) => `skipped ${check}`));
  });

  it('detects a dead controller from a Workflow without a status', async () => {
    const left = { metadata: { name: 'left', creationTimestamp: new Date(0).toISOString() } };
    expect((await listProblems({ ...denied, [paths.workflows]: [left] }))[0]).toMatch(
      /^error controller: .*reconciled.*left/,
    );
  });

  it('finds the controller in the default namespace', async () => {
    const found = await listProblems({
      [paths.deployments]: 403,
      [inNamespaces[0]!]: [],
      [inNamespaces[1]!]: [deployment()],
    });
    expect(found).toEqual([]);
  });
});
