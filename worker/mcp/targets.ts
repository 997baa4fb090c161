import type { McpServer, McpTransport } from '../../core/catalog/catalog.ts';
import { unmetGates } from '../../core/catalog/gates.ts';
import type { Environment } from '../../core/environment.ts';
import { secretsIn } from '../mask/classify.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import { WHERE_TO_SET } from '../models/endpoint.ts';
import type { Setting } from '../setting.ts';

/** A server with its variables filled in. */
export interface Target {
  id: string;
  address: McpTransport;
}

/** Judges the entry's gates and fills each `${VAR}` in one pass. The mask learns the secrets among the values. */
export function targetOf(
  server: McpServer,
  env: Environment,
  setting: Pick<Setting, 'mask' | 'keys'> & { attempt: Pick<Attempt, 'env' | 'warn'> },
): Target {
  const { id, transport } = server;
  const { attempt, mask, keys } = setting;
  const lacks = unmetGates(server, env);
  if (lacks.length > 0) {
    const message = `The MCP server "${id}" needs ${lacks.join(' and ')}. Variables are set ${WHERE_TO_SET}.`;
    throw StepFailure.lasting('McpGated', message);
  }
  const fill = (text: string): string =>
    text.replaceAll(/\$\{([A-Za-z_]\w*)\}/g, (_, name: string) => {
      const value = Object.hasOwn(env, name) ? env[name] : undefined;
      if (value === undefined) {
        attempt.warn(`The MCP server "${id}" uses \${${name}}, which is not set, so it is empty.`);
        return '';
      }
      if (keys.foundIn(value) ?? (keys.isVariable(name) && value === attempt.env[name])) {
        const message = `The MCP server "${id}" uses \${${name}}, which holds an agent's key. Give it a key of its own, in another variable.`;
        throw StepFailure.lasting('SecretRefused', message);
      }
      mask.add(secretsIn(name, value, 'worker secret'));
      // A Secret that was made from a file ends in a line break, which no header or URL can hold.
      return transport.kind === 'http' ? value.trim() : value;
    });
  const fillAll = (fields: Record<string, string>): Record<string, string> => {
    const filled = Object.entries(fields).map(([name, text]) => [name, fill(text)] as const);
    mask.add(filled.flatMap(([name, value]) => secretsIn(name, value, 'shell')));
    return Object.fromEntries(filled);
  };

  if (transport.kind === 'stdio') {
    return { id, address: { ...transport, args: transport.args.map(fill), env: fillAll(transport.env) } };
  }
  const address = { ...transport, url: fill(transport.url), headers: fillAll(transport.headers) };
  mask.add(secretsIn('url', address.url, 'shell'));
  const fault = faultOf(address);
  if (fault) throw StepFailure.lasting('McpRefused', `The MCP server "${id}" can't be used: ${fault}.`);
  return { id, address };
}

/** It quotes no value, which may be a secret. */
function faultOf({ url, headers }: Extract<McpTransport, { kind: 'http' }>): string | undefined {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) return 'its url, with its variables filled, is no HTTP address';
  const { username, password } = new URL(url);
  if (username || password) return 'its url holds a user name or a password. Put them in an Authorization header';
  const illegal = Object.keys(headers).find((name) => /[^\t -~]/.test(headers[name] ?? ''));
  return illegal && `its header ${illegal} holds a line break or a character outside ASCII`;
}
