import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { getErrorCode, getErrorMessage } from '../../core/parse/diagnostics.ts';
import { tryParseJson } from '../../core/parse/json.ts';
import type { Io } from '../io.ts';
import type { ExecEntry, KubeContext } from './kubeconfig.ts';

const credentialSchema = z.object({
  kind: z.literal('ExecCredential'),
  apiVersion: z.string(),
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  }),
});

type ExecCredential = z.infer<typeof credentialSchema>['status'];

/** Runs a kubeconfig's credential plugin. The client library would hide the plugin's output and prompts. */
export class ExecPlugin {
  readonly #exec: ExecEntry;
  readonly #context: KubeContext;
  readonly #io: Io;
  #cached?: ExecCredential;

  constructor(exec: ExecEntry, context: KubeContext, io: Io) {
    this.#exec = exec;
    this.#context = context;
    this.#io = io;
  }

  /** A credential is cached until it expires or `forget` is called, so the user logs in once. A failure is not. */
  async credential(): Promise<ExecCredential> {
    if (this.#cached && Date.now() < this.expiresAt) return this.#cached;
    this.#cached = this.#parse(await this.#run());
    return this.#cached;
  }

  get expiresAt(): number {
    return Date.parse(this.#cached?.expirationTimestamp ?? '') || Infinity;
  }

  forget(): void {
    this.#cached = undefined;
  }

  async #run(): Promise<string> {
    const { apiVersion, command, args, env = [], interactiveMode, installHint, provideClusterInfo } = this.#exec;
    const { signal, pluginStdio } = this.#io;
    const { stdin = 'ignore', stderr = 'ignore' } = pluginStdio ?? {};
    const interactive = stdin === 'inherit' && interactiveMode !== 'Never';
    if (interactiveMode === 'Always' && !interactive) throw this.#error('needs a terminal. Run this command in one.');
    const spec = { interactive, cluster: provideClusterInfo ? clusterInfo(this.#context) : undefined };
    const child = spawn(command, args ?? [], {
      env: {
        ...this.#io.env,
        ...Object.fromEntries(env.map(({ name, value = '' }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
      },
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', typeof stderr === 'string' ? stderr : 'pipe'],
      signal,
    });
    let output = '';
    child.stdout?.setEncoding('utf8').on('data', (text: string) => (output += text));
    if (typeof stderr === 'function') child.stderr?.on('data', stderr);
    // Kill the plugin if this process exits during a slow login.
    const stop = (): void => void child.kill();
    process.once('exit', stop);
    child.once('close', () => process.off('exit', stop));
    const [status, killedBy] = (await once(child, 'close').catch((error: unknown) => {
      signal.throwIfAborted();
      const advice = installHint?.trim() ?? 'Install it, or fix its command in the kubeconfig.';
      const why = getErrorCode(error) === 'ENOENT' ? 'was not found' : `can't start: ${getErrorMessage(error)}`;
      throw this.#error(`${why}. ${advice}`);
    })) as [number | null, string | null];
    if (status !== 0) throw this.#error(`ended with ${killedBy ?? `status ${status}`}. Log in, and try again.`);
    return output;
  }

  /** Errors never quote the output, which may contain a token. */
  #parse(output: string): ExecCredential {
    const credential = credentialSchema.safeParse(tryParseJson(output)).data;
    if (!credential) throw this.#error('printed no ExecCredential. Run it by itself to see what it prints.');
    const [actual, wanted] = [credential.apiVersion, this.#exec.apiVersion];
    if (actual !== wanted)
      throw this.#error(`answered in ${actual}, and the kubeconfig says ${wanted}. Make them agree.`);
    const { token, clientCertificateData, clientKeyData } = credential.status;
    if (token || (clientCertificateData && clientKeyData)) return credential.status;
    throw this.#error('gave neither a token nor a certificate with its key. Log in, and try again.');
  }

  #error(what: string): Error {
    return new Error(`the credential plugin "${this.#exec.command}" of context "${this.#context.name}" ${what}`);
  }
}

function clusterInfo({ server, cluster }: KubeContext): object {
  const { extensions, 'certificate-authority': file, ...fields } = cluster;
  return {
    ...fields,
    server,
    ...(file && { 'certificate-authority-data': readFileSync(file, 'base64') }),
    config: extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
}
