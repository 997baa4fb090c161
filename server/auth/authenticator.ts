import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { HttpBindings } from '@hono/node-server';
import type { Context } from 'hono';
import { HttpError } from '../api/request.ts';

const LOOPBACK = ['127.0.0.1', 'localhost'];

/** Who sent a request. */
export interface RequestIdentity {
  /** The user that commands are recorded under. Defaults to the server's OS user or, in a cluster, its kubeconfig's. */
  user?: string;
}

/** The Hono environment of every route. `identity` is set before any handler runs. */
export interface ServerEnv {
  Bindings: HttpBindings;
  Variables: { identity: RequestIdentity };
}

export interface Authenticator {
  /** Identifies the sender of a request. Throws an `HttpError` with 401 or 403 to refuse it. */
  authenticate(context: Context<ServerEnv>): RequestIdentity | Promise<RequestIdentity>;
  /** A query string for the URLs that a browser loads without an `Authorization` header: the page and its assets. */
  urlQuery: string;
}

/**
 * Authenticates the user who started the server, with a new random token. A request must also use a loopback host name
 * and come from the same origin.
 *
 * The token is never a cookie, which a browser would also send to every other port on the host.
 */
export function createTokenAuthenticator(): Authenticator {
  const token = randomBytes(24).toString('hex');
  return {
    urlQuery: `?token=${token}`,
    authenticate({ req, env }) {
      const hosts = LOOPBACK.map((name) => new URL(`http://${name}:${env.incoming.socket.localPort}`).host);
      const host = req.header('host')?.toLowerCase() ?? '';
      if (!hosts.includes(host)) throw new HttpError(403, `This server accepts only the host ${hosts.join(' or ')}.`);
      const origin = req.header('origin');
      if (origin !== undefined && origin !== `http://${host}`)
        throw new HttpError(403, 'This server accepts no cross-origin requests.');
      const given = /^Bearer (.+)$/i.exec(req.header('authorization') ?? '')?.[1] ?? req.query('token') ?? '';
      if (!timingSafeEqual(sha256(given), sha256(token)))
        throw new HttpError(401, 'The token is missing or wrong. Open the address that "skillwave ui" printed last.');
      return {};
    },
  };
}

const sha256 = (text: string): Buffer => createHash('sha256').update(text).digest();
