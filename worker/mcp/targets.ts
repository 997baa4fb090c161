import { findUnmetGates, type McpServer, type McpTransport } from '../../core/catalog/catalog.ts';
import type { Environment } from '../../core/environment.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import type { StepContext } from '../context/step-context.ts';
import { WHERE_TO_SET } from '../models/providers.ts';
import { findSecrets } from '../redact/classify.ts';

/** An MCP server with its variables substituted. */
export interface McpTarget {
  id: string;
  address: McpTransport;
}

/** Checks the server's requirements and substitutes each `${VAR}` in one pass. Secret values are added to the mask. */
export function resolveMcpTarget(
  server: McpServer,
  env: Environment,
  context: Pick<StepContext, 'mask' | 'keys'> & { attempt: Pick<Attempt, 'env' | 'warn'> },
): McpTarget {
  const { id, transport } = server;
  const { attempt, mask, keys } = context;
  const unmet = findUnmetGates(server, env);
  if (unmet.length > 0) {
    const message = `The MCP server "${id}" needs ${unmet.join(' and ')}. Variables are set ${WHERE_TO_SET}.`;
    throw StepFailure.permanent('McpGated', message);
  }
  const fill = (text: string): string =>
    text.replaceAll(/\$\{([A-Za-z_]\w*)\}/g, (_, name: string) => {
      const value = Object.hasOwn(env, name) ? env[name] : undefined;
      if (value === undefined) {
        attempt.warn(`The MCP server "${id}" uses \${${name}}, which is not set, so it is empty.`);
        return '';
      }
      if (keys.findKeyIn(value) ?? (keys.isVariable(name) && value === attempt.env[name])) {
        const message = `The MCP server "${id}" uses \${${name}}, which holds an agent's key. Give it a key of its own, in another variable.`;
        throw StepFailure.permanent('SecretRefused', message);
      }
      mask.add(findSecrets(name, value, 'worker secret'));
      // A Secret created from a file ends in a line break, which is invalid in a header or URL.
      return transport.kind === 'http' ? value.trim() : value;
    });
  const fillAll = (fields: Record<string, string>): Record<string, string> => {
    const filled = Object.entries(fields).map(([name, text]) => [name, fill(text)] as const);
    mask.add(filled.flatMap(([name, value]) => findSecrets(name, value, 'shell')));
    return Object.fromEntries(filled);
  };

  if (transport.kind === 'stdio') {
    return { id, address: { ...transport, args: transport.args.map(fill), env: fillAll(transport.env) } };
  }
  const address = { ...transport, url: fill(transport.url), headers: fillAll(transport.headers) };
  mask.add(findSecrets('url', address.url, 'shell'));
  const problem = validateAddress(address);
  if (problem) throw StepFailure.permanent('McpRefused', `The MCP server "${id}" can't be used: ${problem}.`);
  return { id, address };
}

/** The message never quotes a value, because it may be a secret. */
function validateAddress({ url, headers }: Extract<McpTransport, { kind: 'http' }>): string | undefined {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url))
    return 'its url, with its variables substituted, is not an HTTP address';
  const { username, password } = new URL(url);
  if (username || password) return 'its url holds a user name or a password. Put them in an Authorization header';
  const illegal = Object.keys(headers).find((name) => /[^\t -~]/.test(headers[name] ?? ''));
  return illegal && `its header ${illegal} holds a line break or a character outside ASCII`;
}
