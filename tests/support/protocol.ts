import { onTestFinished } from 'vitest';
import { openRun } from '../../controller/driver/open.ts';
import type { OpenOptions } from '../../controller/driver/open.ts';
import { createAuthority, issue } from '../../controller/rpc/certificates.ts';
import { serveWorkers } from '../../controller/rpc/server.ts';
import type { Gate } from '../../controller/rpc/server.ts';
import { systemClock } from '../../core/clock.ts';
import type { Commit } from '../../core/run/entry.ts';
import type { Attempt, Result } from '../../worker/attempt.ts';
import { dial } from '../../worker/session/dial.ts';
import { Session } from '../../worker/session/session.ts';
import { memoryStore } from './memory-store.ts';
import { started, step } from './run.ts';

const NAME = 'controller.test';
const authority = await createAuthority();
const tls = await issue(authority, NAME);

/** A chain of two steps, whose second worker is early. */
const chain = started([step('a', { retries: 0 }), step('b', { dependsOn: ['a'] })]);

/** The real server, driver and session, over TLS on loopback. */
export async function protocol(first = chain, options: Partial<OpenOptions> = {}) {
  const store = memoryStore();
  const closing = new AbortController();
  onTestFinished(() => closing.abort());
  const driver = await openRun({
    name: 'run',
    store,
    launcher: { launch() {}, need() {}, stop() {} },
    clock: systemClock,
    closing,
    observer: { committed() {} },
    expand: () => Promise.reject(new Error('there is no plan')),
    onFault() {},
    ...options,
  });
  await driver.begin(first);

  const refusals: string[] = [];
  async function serve(gate: Partial<Gate<string>> = {}) {
    const server = await serveWorkers<string>('127.0.0.1:0', tls, {
      identify: async (token) => (token.startsWith('pod') ? token : undefined),
      route: async (instance, { worker }) => ({ kind: 'enter', driver, caller: { worker, instance } }),
      refused: (reason) => void refusals.push(reason),
      ...gate,
    });
    onTestFinished(() => server.close());
    return { address: `127.0.0.1:${server.port}`, close: () => server.close() };
  }

  const settingsOf = (address: string, worker = 1, token = 'pod') => ({
    run: { namespace: 'team', name: 'run', uid: 'uid' },
    worker,
    controller: { address, serverName: NAME, ca: authority.certificate },
    token: { value: token },
  });
  function work(settings: ReturnType<typeof settingsOf>, perform: (attempt: Attempt) => Promise<Result>) {
    const { address } = settings.controller;
    const rest = { env: {}, clock: systemClock, log() {}, signal: closing.signal };
    return new Session({ settings, address, dial: (to) => dial(settings, to), perform, ...rest }).run();
  }
  const entries = () => store.records.flatMap((record) => (JSON.parse(record) as Commit).entries);
  const kinds = () =>
    entries()
      .map(({ kind }) => kind)
      .slice(3);
  return { driver, store, serve, settingsOf, work, entries, kinds, refusals };
}
