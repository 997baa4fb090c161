import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import type { Environment } from '../../core/environment.ts';
import { getErrorCode, getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import { findCommonYamlMistake } from '../../core/parse/document.ts';
import { didYouMean, tryDecodeText } from '../../core/text.ts';
import type { ClusterOptions } from '../runs/stored-run.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const LOCAL_HINT = 'For runs on this machine, use "skillwave run" and --local.';

/** As in Go, null and the empty string mean that the field is unset. */
const optional = <T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | undefined> =>
  z.preprocess((value) => (value === null || value === '' ? undefined : value), schema.optional());
const text = optional(z.string());

const clusterSchema = z.object({
  server: text,
  'tls-server-name': text,
  'insecure-skip-tls-verify': optional(z.union([z.boolean(), z.stringbool()])),
  'certificate-authority': text,
  'certificate-authority-data': text,
  'proxy-url': text,
  extensions: optional(z.array(z.object({ name: text, extension: z.unknown().optional() }))),
});

const execSchema = z.object({
  apiVersion: z.string(),
  command: z.string(),
  args: optional(z.array(z.string())),
  env: optional(z.array(z.object({ name: z.string(), value: text }))),
  installHint: text,
  provideClusterInfo: optional(z.boolean()),
  interactiveMode: optional(z.enum(['Never', 'IfAvailable', 'Always'])),
});

const userSchema = z.object({
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': optional(z.array(z.string())),
  'as-user-extra': optional(z.record(z.string(), z.array(z.string()))),
  'auth-provider': optional(z.object({ name: z.string(), config: optional(z.record(z.string(), z.unknown())) })),
  exec: optional(execSchema),
});

const contextSchema = z.object({ cluster: text, user: text, namespace: text });

const fileSchema = z.object({
  'current-context': text,
  clusters: optional(z.array(z.object({ name: text, cluster: optional(clusterSchema) }))),
  users: optional(z.array(z.object({ name: text, user: optional(userSchema) }))),
  contexts: optional(z.array(z.object({ name: text, context: optional(contextSchema) }))),
});

export type ClusterEntry = Partial<z.infer<typeof clusterSchema>>;
export type UserEntry = Partial<z.infer<typeof userSchema>>;
export type ExecEntry = z.infer<typeof execSchema>;

/** The cluster to connect to, and the user to connect as. */
export interface KubeContext {
  /** `in-cluster` for a pod's own service account. */
  name: string;
  /** A URL that includes its scheme. */
  server: string;
  cluster: ClusterEntry;
  user: UserEntry;
  namespace: string;
}

/** Selects the context as kubectl does, except that without any configuration it does not try localhost:8080. */
export function chooseContext(options: ClusterOptions, env: Environment, accountDir = SERVICE_ACCOUNT): KubeContext {
  const { currentContext, contexts, clusters, users } = readKubeconfig(options.kubeconfig, env);
  const name = options.context || currentContext;
  const pod = findInClusterContext(env, accountDir);
  if (name === undefined) {
    if (pod) return pod;
    throw InputError.at('kubeconfig', `names no cluster. Set KUBECONFIG, or choose one with --context. ${LOCAL_HINT}`);
  }
  const context = contexts.get(name);
  if (!context) {
    const suggestion = didYouMean(name, contexts.keys());
    if (options.context) throw InputError.at('--context', `the kubeconfig has no context "${name}".${suggestion}`);
    throw InputError.at('kubeconfig', `lacks its current context "${name}".${suggestion} Choose one with --context.`);
  }
  const cluster = clusters.get(context.cluster ?? '') ?? {};
  const { server = '' } = cluster;
  const url = server.includes('://') ? server : `http://${server}`;
  if (!URL.canParse(url) || !/^https?:/.test(url)) {
    const what = `gives no valid server for the cluster "${context.cluster ?? ''}" of context "${name}"`;
    throw InputError.at('kubeconfig', `${what}. Add it, or choose another context with --context. ${LOCAL_HINT}`);
  }
  const namespace = context.namespace ?? pod?.namespace ?? 'default';
  return { name, server: url, cluster, user: users.get(context.user ?? '') ?? {}, namespace };
}

/** The merged kubeconfig files. All paths in it are absolute. */
interface Kubeconfig {
  currentContext?: string;
  clusters: Map<string, ClusterEntry>;
  users: Map<string, UserEntry>;
  contexts: Map<string, Partial<z.infer<typeof contextSchema>>>;
}

/**
 * Reads only `flag` if it is given, else the files in KUBECONFIG, else ~/.kube/config. Only the flag's file must exist.
 * The first file to define a name, or the current context, wins. The client library merges differently.
 */
export function readKubeconfig(flag: string | undefined, env: Environment): Kubeconfig {
  const merged: Kubeconfig = { clusters: new Map(), users: new Map(), contexts: new Map() };
  for (const path of flag ? [flag] : getDefaultPaths(env)) {
    const file = readKubeconfigFile(path, Boolean(flag));
    const folder = dirname(resolve(path));
    merged.currentContext ??= file['current-context'];
    addNew(merged.clusters, file.clusters, path, ({ cluster = {} }) =>
      resolvePaths<ClusterEntry>(cluster, ['certificate-authority'], folder),
    );
    addNew(merged.users, file.users, path, ({ user = {} }) => resolveUser(user, folder));
    addNew(merged.contexts, file.contexts, path, ({ context = {} }) => context);
  }
  return merged;
}

function getDefaultPaths({ KUBECONFIG, HOME, USERPROFILE }: Environment): string[] {
  if (KUBECONFIG) return KUBECONFIG.split(delimiter).filter(Boolean);
  const home = HOME || USERPROFILE;
  return home ? [join(home, '.kube', 'config')] : [];
}

/** The message quotes nothing from the file, which contains credentials. */
const unreadableError = (path: string, why: string): InputError =>
  InputError.at('kubeconfig', `can't be read: ${path}: ${why}. Fix that file, or name another with --kubeconfig.`);

function readKubeconfigFile(path: string, required: boolean): Partial<z.infer<typeof fileSchema>> {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    if (getErrorCode(error) !== 'ENOENT') throw unreadableError(path, getErrorMessage(error));
    if (required) throw InputError.at('--kubeconfig', `there is no file ${path}. Check the path.`);
    return {};
  }
  const content = decode(bytes, path);
  const document = parseDocument(content, { merge: true, uniqueKeys: false });
  // kubectl reads the first document of a file, and ignores the others.
  const yamlError = document.errors.find(({ code }) => code !== 'MULTIPLE_DOCS');
  if (yamlError) {
    const cause = findCommonYamlMistake(yamlError, content)?.replace(/\.$/, '');
    const line = yamlError.linePos?.[0].line ?? 1;
    throw unreadableError(path, `line ${line} is not valid YAML${cause ? `: ${cause}` : ''}`);
  }
  const parsed = fileSchema.safeParse(document.toJS() ?? {});
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw unreadableError(path, `${issue?.path.join('.') || 'its content'}: ${issue?.message}`);
}

/** kubectl also reads UTF-16 with a byte-order mark, which `>` writes in Windows PowerShell. */
function decode(bytes: Buffer, path: string): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  const text = tryDecodeText(bytes, encoding);
  if (text !== undefined) return text;
  throw unreadableError(path, 'it is not UTF-8 text, and may be in a Windows code page');
}

function addNew<Item extends { name?: string }, Value>(
  merged: Map<string, Value>,
  items: readonly Item[] | undefined,
  path: string,
  toValue: (item: Item) => Value,
): void {
  const seen = new Set<string>();
  for (const item of items ?? []) {
    const { name = '' } = item;
    if (seen.has(name)) throw unreadableError(path, `one list has the name "${name}" twice`);
    seen.add(name);
    if (!merged.has(name)) merged.set(name, toValue(item));
  }
}

function resolvePaths<Entry extends object>(entry: Entry, keys: (keyof Entry)[], folder: string): Entry {
  const paths = keys.map((key) => [key, entry[key] && resolve(folder, entry[key] as string)]);
  return { ...entry, ...Object.fromEntries(paths) } as Entry;
}

/** A plugin command without a slash is looked up on the PATH. */
function resolveUser(user: UserEntry, folder: string): UserEntry {
  const { exec } = user;
  return {
    ...resolvePaths(user, ['client-certificate', 'client-key', 'tokenFile'], folder),
    exec: exec && basename(exec.command) !== exec.command ? resolvePaths(exec, ['command'], folder) : exec,
  };
}

function findInClusterContext(env: Environment, folder: string): KubeContext | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, POD_NAMESPACE } = env;
  const [tokenFile, namespaceFile] = [join(folder, 'token'), join(folder, 'namespace')];
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  return {
    name: 'in-cluster',
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    cluster: { 'certificate-authority': join(folder, 'ca.crt') },
    user: { tokenFile },
    namespace: POD_NAMESPACE || (existsSync(namespaceFile) && readFileSync(namespaceFile, 'utf8').trim()) || 'default',
  };
}
