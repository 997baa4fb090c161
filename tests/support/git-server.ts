import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { closeServer } from './ports.ts';

export type Files = Record<string, string | Uint8Array>;

export interface GitServerOptions {
  host?: string;
  /** Required on every request, with the user name `GIT_USER`. */
  password?: string;
  /** The first commit of the branch `main`. */
  files: Files;
  /** Supports only protocol version 0, in which a client can fetch only the commit that a ref points to. */
  old?: boolean;
  sha256?: boolean;
}

export interface GitServer {
  url: string;
  /** The served repository's work tree, with `main` checked out. */
  dir: string;
  /** Runs git in `dir` and returns its trimmed output. */
  git: (...args: string[]) => string;
  /** Writes these files, commits everything, and returns the commit id. */
  commit(files?: Files): string;
  close(): Promise<void>;
}

export const GIT_USER = 'robot';

/** An environment in which git reads no system or user configuration. */
export const gitEnv = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_AUTHOR_NAME: 'Test',
  GIT_AUTHOR_EMAIL: 'test@example.com',
  GIT_COMMITTER_NAME: 'Test',
  GIT_COMMITTER_EMAIL: 'test@example.com',
};

export function gitIn(cwd: string, args: string[], input?: string) {
  return execFileSync('git', args, { cwd, input, env: gitEnv, stdio: 'pipe', maxBuffer: Infinity }).toString().trim();
}

/** One repository, served for fetches and pushes by the real `git http-backend`. */
export async function startGitServer(options: GitServerOptions): Promise<GitServer> {
  const { host = '127.0.0.1', password, files, old, sha256 } = options;
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'skillwave-git-')));
  const dir = join(root, 'project');
  gitIn(root, ['init', '--initial-branch=main', `--object-format=${sha256 ? 'sha256' : 'sha1'}`, dir]);
  const git = (...args: string[]) => gitIn(dir, args);
  git('config', 'http.receivepack', 'true');
  git('config', 'gc.auto', '0');

  function commit(written: Files = {}) {
    for (const [path, content] of Object.entries(written)) {
      mkdirSync(dirname(join(dir, path)), { recursive: true });
      writeFileSync(join(dir, path), content);
    }
    git('add', '--all', '--force');
    git('commit', '--quiet', '--allow-empty', '--message', 'Change files');
    return git('rev-parse', 'HEAD');
  }
  commit(files);

  const expected = `Basic ${Buffer.from(`${GIT_USER}:${password}`).toString('base64')}`;
  const server = createServer((request, response) => {
    if (password !== undefined && request.headers.authorization !== expected) {
      response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    } else {
      backend(root, request, response, old).catch(() => response.destroy());
    }
  });
  await once(server.listen(0, host), 'listening');
  return {
    url: `http://${host}:${(server.address() as AddressInfo).port}/project`,
    dir,
    git,
    commit,
    async close() {
      await closeServer(server);
      rmSync(root, { recursive: true, force: true });
    },
  };
}

/** The backend is a CGI program. */
async function backend(root: string, request: IncomingMessage, response: ServerResponse, old?: boolean) {
  const { pathname, search } = new URL(request.url ?? '/', 'http://server');
  const body = await buffer(request);
  const child = spawn('git', ['http-backend'], {
    stdio: ['pipe', 'pipe', 'ignore'],
    env: {
      ...gitEnv,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: '1',
      GIT_PROTOCOL: old ? undefined : request.headers['git-protocol']?.toString(),
      REQUEST_METHOD: request.method,
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
      CONTENT_TYPE: request.headers['content-type'],
      CONTENT_LENGTH: String(body.length),
      HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
    },
  });
  child.stdin.on('error', () => {}).end(body);
  const reply = await buffer(child.stdout);
  const end = reply.indexOf('\r\n\r\n');
  const lines = reply.subarray(0, end).toString().split('\r\n');
  const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': ', 2)));
  response.writeHead(Number.parseInt(Status), headers).end(reply.subarray(end + 4));
}
