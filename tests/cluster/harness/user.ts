import { join } from 'node:path';
import { vi } from 'vitest';
import { skillwave } from '../../support/cli.ts';
import { kubectl } from './kubectl.ts';
import type { TestNamespace } from './namespace.ts';
import type { Fixtures } from './test.ts';

const RBAC = 'rbac.authorization.k8s.io';

/** Creates a user with their own token, bound to these ClusterRoles in the test's namespace only. */
export async function createUser({ space, folder }: Pick<Fixtures, 'space' | 'folder'>, name: string, roles: string[]) {
  const bind = bindingFor(space, name);
  // The authorizer learns of bindings in order, so once this last one is in effect, they all are.
  const marker = { ...bind('marker'), roleRef: { apiGroup: RBAC, kind: 'Role', name } };
  const rules = [{ apiGroups: ['skillwave.dev'], resources: ['workflows'], verbs: ['marker'] }];
  await space.apply(
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } },
    { apiVersion: `${RBAC}/v1`, kind: 'Role', metadata: { name }, rules },
    ...roles.map(bind),
    marker,
  );
  const token = (await space.kubectl(['create', 'token', name])).trim();
  const config = JSON.parse(await kubectl(['config', 'view', '--minify', '--flatten', '-o', 'json']));
  config.users[0].user = { token };
  const kubeconfig = join(folder({ kubeconfig: JSON.stringify(config) }), 'kubeconfig');

  // The last --kubeconfig flag wins.
  const own = (args: string[], input?: string) => space.kubectl(['--kubeconfig', kubeconfig, ...args], input);
  const may = (...what: string[]) => own(['auth', 'can-i', ...what]).then(() => true, isNo);
  await vi.waitUntil(() => may('marker', 'workflows'), { timeout: 30_000 });
  return {
    user: `system:serviceaccount:${space.name}:${name}`,
    kubectl: own,
    may,
    cli: (args: string[]) => skillwave([...args, '-n', space.name], { env: { KUBECONFIG: kubeconfig } }),
  };
}

function isNo(error: { stdout?: string }) {
  if (error.stdout?.startsWith('no')) return false;
  throw error;
}

const bindingFor = (space: TestNamespace, name: string) => (role: string) => ({
  apiVersion: `${RBAC}/v1`,
  kind: 'RoleBinding',
  metadata: { name: `${name}-${role}` },
  roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
  subjects: [{ kind: 'ServiceAccount', name, namespace: space.name }],
});
