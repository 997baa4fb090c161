import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { LogForbiddenError } from '../client/runs/stored-run.ts';
import { getErrorCode, getErrorMessage, InputError } from '../core/parse/diagnostics.ts';
import { HttpError } from './api/request.ts';
import type { ServerInfo } from './api/responses.ts';
import type { Authenticator, ServerEnv } from './auth/authenticator.ts';
import { createRunRoutes } from './routes/runs.ts';
import { createSkillRoutes } from './routes/skills.ts';
import type { RunSource } from './runs/source.ts';
import type { SkillSource } from './skills/source.ts';

const ASSETS = { 'page.js': 'text/javascript; charset=utf-8', 'page.css': 'text/css; charset=utf-8' };
const ICON =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><rect width="24" height="24" rx="6" fill="#2563eb"/><path d="M4 12q4-8 8 0t8 0" fill="none" stroke="#fff" stroke-width="2.5" stroke-linecap="round"/></svg>';

const SECURITY_HEADERS = {
  // With Trusted Types, the browser refuses to parse any string as markup, even if the web UI has a bug.
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; '),
  'cache-control': 'no-store',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

export interface ServerOptions {
  about: ServerInfo;
  authenticator: Authenticator;
  runs: RunSource;
  skills: SkillSource;
  /** The folder that holds the built web UI. */
  dist: string;
  /** 0 picks a free port. */
  port: number;
}

/** Listens on loopback until `close` is called. */
export async function startHttpServer(options: ServerOptions): Promise<{ address: string; close(): void }> {
  const { port, authenticator } = options;
  const listener = getRequestListener(createApp(options).fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void listener(request, response));
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((error: unknown) => {
    const why = getErrorCode(error) === 'EADDRINUSE' ? 'is in use' : `can't be listened on (${getErrorMessage(error)})`;
    throw InputError.at('--port', `${port} ${why}. Give another, or leave --port out for a free one.`);
  });
  return {
    address: `http://127.0.0.1:${(server.address() as AddressInfo).port}/${authenticator.urlQuery}`,
    close: () => server.close().closeAllConnections(),
  };
}

function createApp({ about, authenticator, runs, skills, dist }: ServerOptions): Hono<ServerEnv> {
  const app = new Hono<ServerEnv>();
  app.use(async (c, next) => {
    for (const [name, value] of Object.entries(SECURITY_HEADERS)) c.header(name, value);
    c.set('identity', await authenticator.authenticate(c));
    await next();
  });
  app.get('/', (c) => c.html(renderIndexHtml(authenticator.urlQuery)));
  app.get('/icon.svg', (c) => c.body(ICON, 200, { 'content-type': 'image/svg+xml' }));
  for (const [file, type] of Object.entries(ASSETS))
    app.get(`/${file}`, async (c) => c.body(await readFile(join(dist, file), 'utf8'), 200, { 'content-type': type }));
  app.get('/api', (c) => c.json(about));
  app.route('/api/runs', createRunRoutes(runs));
  app.route('/api', createSkillRoutes(skills));
  app.notFound((c) => c.json({ error: `There is no ${c.req.method} ${c.req.path}. See docs/reference/api.md.` }, 404));
  app.onError((error, c) => {
    if (error instanceof HttpError) return c.json({ error: error.message, problems: error.problems }, error.status);
    return c.json({ error: error.message }, toHttpStatus(error));
  });
  return app;
}

function toHttpStatus(error: Error): 400 | 403 | 500 {
  if (error instanceof InputError) return 400;
  const { cause } = error;
  const denied = cause instanceof Error && 'status' in cause && cause.status === 403;
  return denied || error instanceof LogForbiddenError ? 403 : 500;
}

const renderIndexHtml = (query: string): string => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Skillwave</title>
<link rel="icon" href="/icon.svg${query}">
<link rel="stylesheet" href="/page.css${query}">
<script type="module" src="/page.js${query}"></script>
<body><noscript>This page needs JavaScript.</noscript></body>
</html>
`;
