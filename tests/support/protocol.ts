import { onTestFinished } from 'vitest';
import { systemClock } from '../../core/clock.ts';
import type { Commit } from '../../core/run/events.ts';
import { openRun, type OpenRunOptions } from '../../engine/driver/driver.ts';
import { createCertificateAuthority, issueServerCertificate } from '../../engine/rpc/certificates.ts';
import { serveWorkers, type WorkerAuthorizer } from '../../engine/rpc/server.ts';
import type { Attempt, StepResult } from '../../worker/attempt/attempt.ts';
import { connectToController } from '../../worker/session/connection.ts';
import { WorkerSession } from '../../worker/session/session.ts';
import { memoryStore } from './memory-store.ts';
import { started, step } from './run.ts';

const NAME = 'controller.test';
const authority = await createCertificateAuthority();
const tls = await issueServerCertificate(authority, NAME);

/** A chain of two steps, whose second worker is prewarmed. */
const chain = started([step('a', { retries: 0 }), step('b', { dependsOn: ['a'] })]);

/** The real server, driver and session, over TLS on loopback. */
export async function setUpProtocol(first = chain, options: Partial<OpenRunOptions> = {}) {
  const store = memoryStore();
  const closing = new AbortController();
  onTestFinished(() => closing.abort());
  const driver = await openRun({
    name: 'run',
    store,
    launcher: { launch() {}, markNeeded() {}, stop() {} },
    clock: systemClock,
    closing,
    observer: { committed() {} },
    expand: () => Promise.reject(new Error('there is no plan')),
    onRetry() {},
    ...options,
  });
  await driver.begin(first);

  const refusals: string[] = [];
  async function serve(gate: Partial<WorkerAuthorizer<string>> = {}) {
    const server = await serveWorkers<string>('127.0.0.1:0', tls, {
      authenticate: async (token) => (token.startsWith('pod') ? token : undefined),
      authorize: async (instance, { worker }) => ({ kind: 'allow', driver, caller: { worker, instance } }),
      onRejected: (reason) => void refusals.push(reason),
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
  function work(settings: ReturnType<typeof settingsOf>, perform: (attempt: Attempt) => Promise<StepResult>) {
    const { address } = settings.controller;
    const rest = { env: {}, clock: systemClock, log() {}, signal: closing.signal };
    return new WorkerSession({
      settings,
      address,
      connect: (to) => connectToController(settings, to),
      execute: perform,
      ...rest,
    }).run();
  }
  const entries = () => store.records.flatMap((record) => (JSON.parse(record) as Commit).events);
  const kinds = () =>
    entries()
      .map(({ kind }) => kind)
      .slice(3);
  return { driver, store, serve, settingsOf, work, entries, kinds, refusals };
}
