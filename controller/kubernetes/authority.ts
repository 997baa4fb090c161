import { createAuthority } from '../rpc/certificates.ts';
import type { Credentials } from '../rpc/certificates.ts';
import type { Api } from './api.ts';
import { Collection } from './collection.ts';
import { kinds } from './objects.ts';

/** The install's CA, from its Secret. The first replica to find none makes it, and the others take that one. */
export async function loadAuthority(
  api: Api,
  namespace: string,
  name: string,
  signal: AbortSignal,
): Promise<Credentials> {
  const secrets = new Collection(api, kinds.secrets, namespace);
  let secret = await secrets.get(name, signal);
  if (!secret) {
    const { certificate, key } = await createAuthority();
    const made = {
      metadata: { name },
      type: 'kubernetes.io/tls',
      stringData: { 'tls.crt': certificate, 'tls.key': key },
    };
    secret = (await secrets.create(made, signal)) ?? (await secrets.get(name, signal));
  }
  const [certificate, key] = ['tls.crt', 'tls.key'].map((field) =>
    Buffer.from(secret?.data?.[field] ?? '', 'base64').toString(),
  );
  if (!certificate || !key)
    throw new Error(`Secret ${namespace}/${name} lacks tls.crt or tls.key. Delete it to have a new one made.`);
  return { certificate, key };
}
