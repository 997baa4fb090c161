// The servers that a step used are outside its run's log and catalog: a variable may set a model's address, and an MCP
// server may change its tools. A worker records a digest of each, which a rerun compares with today's where it can.

/** The key in `StepState.services` for an agent's model server. */
export const modelServiceKey = (agent: string): string => `agent:${agent}`;

export const mcpServiceKey = (server: string): string => `mcp:${server}`;

const CREDENTIAL_NAME =
  /(key|token|secret|password|credential|auth|authorization|sig|signature|cookie)s?(?![a-z])|^code$/i;

/** Whether a query parameter or a header holds a credential. `keyspace` and `author` don't. */
export const isCredentialName = (name: string): boolean => CREDENTIAL_NAME.test(name);

/** The address without the parameters that hold a key, so that a new key is no new server. */
export function stripUrlCredentials(address: string): string {
  const url = new URL(address);
  const kept = [...url.searchParams].filter(([name]) => !isCredentialName(name));
  return `${url.origin}${url.pathname}?${new URLSearchParams(kept).toString()}`;
}
