import { readFileSync } from 'node:fs';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import type { Environment } from '../../core/environment.ts';
import { commonCause } from '../../core/input/document.ts';
import { codeOf, InputError, messageOf } from '../../core/input/problem.ts';

/** As in Go, null and an empty text mean that the field is not set. */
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

/** The merged files. Every path in it is absolute. */
export interface Kubeconfig {
  currentContext?: string;
  clusters: Map<string, ClusterEntry>;
  users: Map<string, UserEntry>;
  contexts: Map<string, Partial<z.infer<typeof contextSchema>>>;
}

/**
 * Reads `flag` alone, or else the files in KUBECONFIG, or else ~/.kube/config. Only the flag's file must exist.
 * The first file to give a name, or the current context, wins. The client library merges in another way.
 */
export function readKubeconfig(flag: string | undefined, env: Environment): Kubeconfig {
  const merged: Kubeconfig = { clusters: new Map(), users: new Map(), contexts: new Map() };
  for (const path of flag ? [flag] : defaultPaths(env)) {
    const file = readOne(path, Boolean(flag));
    const folder = dirname(resolve(path));
    merged.currentContext ??= file['current-context'];
    addNew(merged.clusters, file.clusters, path, ({ cluster = {} }) =>
      withAbsolute(cluster, ['certificate-authority'], folder),
    );
    addNew(merged.users, file.users, path, ({ user = {} }) => resolveUser(user, folder));
    addNew(merged.contexts, file.contexts, path, ({ context = {} }) => context);
  }
  return merged;
}

function defaultPaths({ KUBECONFIG, HOME, USERPROFILE }: Environment): string[] {
  if (KUBECONFIG) return KUBECONFIG.split(delimiter).filter(Boolean);
  const home = HOME || USERPROFILE;
  return home ? [join(home, '.kube', 'config')] : [];
}

/** It quotes nothing from the file, which holds credentials. */
const unreadable = (path: string, why: string): InputError =>
  InputError.at('kubeconfig', `can't be read: ${path}: ${why}. Fix that file, or name another with --kubeconfig.`);

function readOne(path: string, required: boolean): Partial<z.infer<typeof fileSchema>> {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw unreadable(path, messageOf(error));
    if (required) throw InputError.at('--kubeconfig', `there is no file ${path}. Check the path.`);
    return {};
  }
  const content = decode(bytes, path);
  const document = parseDocument(content, { merge: true, uniqueKeys: false });
  // kubectl reads the first document of a file, and ignores the others.
  const fault = document.errors.find(({ code }) => code !== 'MULTIPLE_DOCS');
  if (fault) {
    const cause = commonCause(fault, content)?.replace(/\.$/, '');
    throw unreadable(path, `line ${fault.linePos?.[0].line ?? 1} is not valid YAML${cause ? `: ${cause}` : ''}`);
  }
  const parsed = fileSchema.safeParse(document.toJS() ?? {});
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw unreadable(path, `${issue?.path.join('.') || 'its content'}: ${issue?.message}`);
}

/** kubectl also reads UTF-16 with a byte-order mark, which is what `>` writes in Windows PowerShell. */
function decode(bytes: Buffer, path: string): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replaceAll(/\r\n?/g, '\n');
  } catch {
    throw unreadable(path, 'it is not UTF-8 text, and may be in a Windows code page');
  }
}

function addNew<Item extends { name?: string }, Value>(
  merged: Map<string, Value>,
  items: readonly Item[] | undefined,
  path: string,
  valueOf: (item: Item) => Value,
): void {
  const seen = new Set<string>();
  for (const item of items ?? []) {
    const { name = '' } = item;
    if (seen.has(name)) throw unreadable(path, `one list has the name "${name}" twice`);
    seen.add(name);
    if (!merged.has(name)) merged.set(name, valueOf(item));
  }
}

function withAbsolute<Key extends string, Entry extends Partial<Record<Key, string>>>(
  entry: Entry,
  keys: readonly Key[],
  folder: string,
): Entry {
  const paths = keys.map((key) => [key, entry[key] && resolve(folder, entry[key])]);
  return { ...entry, ...Object.fromEntries(paths) } as Entry;
}

/** A plugin's command without a slash is looked up on the PATH. */
function resolveUser(user: UserEntry, folder: string): UserEntry {
  const { exec } = user;
  return {
    ...withAbsolute(user, ['client-certificate', 'client-key', 'tokenFile'], folder),
    exec: exec && basename(exec.command) !== exec.command ? withAbsolute(exec, ['command'], folder) : exec,
  };
}
