import { createHash, timingSafeEqual } from 'node:crypto';
import type { HttpBindings } from '@hono/node-server';
import type { MiddlewareHandler } from 'hono';
import { HttpError } from '../api/request.ts';

const LOOPBACK = ['127.0.0.1', 'localhost'];

const HEADERS = {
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

const sha256 = (text: string): Buffer => createHash('sha256').update(text).digest();

/**
 * Accepts only requests that have the token, use a loopback host name and come from the same origin.
 *
 * The token is never a cookie, which a browser would also send to every other port on the host.
 */
export function guard(token: string): MiddlewareHandler<{ Bindings: HttpBindings }> {
  return async (context, next) => {
    for (const [name, value] of Object.entries(HEADERS)) context.header(name, value);
    const { req, env } = context;
    const hosts = LOOPBACK.map((name) => new URL(`http://${name}:${env.incoming.socket.localPort}`).host);
    const host = req.header('host')?.toLowerCase() ?? '';
    if (!hosts.includes(host)) throw new HttpError(403, `This server answers only as ${hosts.join(' or ')}.`);
    const origin = req.header('origin');
    if (origin !== undefined && origin !== `http://${host}`)
      throw new HttpError(403, 'This server answers no page but its own.');
    const given = /^Bearer (.+)$/i.exec(req.header('authorization') ?? '')?.[1] ?? req.query('token') ?? '';
    if (!timingSafeEqual(sha256(given), sha256(token)))
      throw new HttpError(401, 'The token is missing or wrong. Open the address that "skillwave ui" printed last.');
    await next();
  };
}
