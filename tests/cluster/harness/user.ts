import { join } from 'node:path';
import { vi } from 'vitest';
import { skillwave } from '../../support/cli.ts';
import { kubectl } from './kubectl.ts';
import type { TestNamespace } from './namespace.ts';
import type { Fixtures } from './test.ts';

/** Creates a user with their own token, bound to these ClusterRoles in the test's namespace only. */
export async function createUser({ space, folder }: Pick<Fixtures, 'space' | 'folder'>, name: string, roles: string[]) {
  await space.apply(
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } },
    ...roles.map(bindingFor(space, name)),
  );
  const token = (await space.kubectl(['create', 'token', name])).trim();
  const config = JSON.parse(await kubectl(['config', 'view', '--minify', '--flatten', '-o', 'json']));
  config.users[0].user = { token };
  const kubeconfig = join(folder({ kubeconfig: JSON.stringify(config) }), 'kubeconfig');

  // The last --kubeconfig flag wins.
  const own = (args: string[], input?: string) => space.kubectl(['--kubeconfig', kubeconfig, ...args], input);
  const may = (...what: string[]) => own(['auth', 'can-i', ...what]).then(() => true, isNo);
  await vi.waitUntil(() => may('get', 'workflows'), { timeout: 30_000 });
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
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'RoleBinding',
  metadata: { name: `${name}-${role}` },
  roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role },
  subjects: [{ kind: 'ServiceAccount', name, namespace: space.name }],
});
