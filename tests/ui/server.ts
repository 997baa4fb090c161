import { expect, vi } from 'vitest';
import { setUpLocalCli, longPoll } from '../support/local.ts';

/** A client for the API at the address that `skillwave ui` printed. */
export function createApiClient(address: string) {
  const { origin, searchParams } = new URL(address);
  const headers = { authorization: `Bearer ${searchParams.get('token')}` };
  return async (method: string, path: string, body?: object) => {
    const response = await fetch(`${origin}/api${path}`, { method, headers, body: body && JSON.stringify(body) });
    return { status: response.status, ...JSON.parse(await response.text()) };
  };
}

/** Starts the built `skillwave ui --local` in the test's environment. */
export async function startUiServer(machine: Awaited<ReturnType<typeof setUpLocalCli>>, ...flags: string[]) {
  const server = machine.start('ui', '--local', ...flags);
  await vi.waitFor(() => expect(server.printed.stdout, server.printed.stderr).toContain('\n'), longPoll);
  const address = server.printed.stdout.trim();
  return { ...server, address, api: createApiClient(address) };
}
