// The servers that a step used are not described by its run's log or catalog: a variable may set a model's address, and
// an MCP server may change its tools. So a worker records a digest of each server, and a rerun compares it with the
// current one where it can.

/** The key in `StepState.services` for an agent's model server. */
export const modelServiceKey = (agent: string): string => `agent:${agent}`;

export const mcpServiceKey = (server: string): string => `mcp:${server}`;

const CREDENTIAL_NAME =
  /(key|token|secret|password|credential|auth|authorization|sig|signature|cookie)s?(?![a-z])|^code$/i;

/** Whether a query parameter or header name suggests a credential. `keyspace` and `author` do not. */
export const isCredentialName = (name: string): boolean => CREDENTIAL_NAME.test(name);

/** Removes credential parameters from a URL, so that rotating a key does not look like a different server. */
export function stripUrlCredentials(address: string): string {
  const url = new URL(address);
  const kept = [...url.searchParams].filter(([name]) => !isCredentialName(name));
  return `${url.origin}${url.pathname}?${new URLSearchParams(kept).toString()}`;
}
