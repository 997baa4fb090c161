import { Readable } from 'node:stream';
import { ApiError, KubeClient, type KubeRequest } from '../../kube/client.ts';
import { cloneJson } from './api-server.ts';
import type { Cluster } from './cluster.ts';

/** Starts the message of every injected error, so that the oracle can tell those from a bug in the controller. */
export const INJECTED = 'injected fault';

const buildUnavailableError = () =>
  new ApiError(503, JSON.stringify({ message: `${INJECTED}: the API server is unavailable` }));

const buildResetError = () => Object.assign(new Error(`${INJECTED}: the connection was reset`), { code: 'ECONNRESET' });

/**
 * One controller's connection to the simulated API server. A request may be slow or fail, and a write that reports
 * failure may still take effect, even later. A watch may lag or break.
 */
export class FaultyKubeClient extends KubeClient {
  readonly #cluster: Cluster;
  readonly #onRequest: (request: KubeRequest) => void;

  constructor(cluster: Cluster, onRequest: (request: KubeRequest) => void) {
    super({ getCurrentCluster: () => null, applyToHTTPSOptions: async () => {} });
    this.#cluster = cluster;
    this.#onRequest = onRequest;
  }

  /** Bypasses `open`, because a stream for each response would be a large part of the simulation's cost. */
  override async call<T>(request: KubeRequest) {
    const body = await this.#send(request, () => this.#cluster.server.handle(request));
    // Informers modify the objects that they list.
    return (request.method ? body : cloneJson(body)) as T;
  }

  override async open(request: KubeRequest) {
    if (request.query?.watch) return this.#send(request, () => {}).then(() => this.#watch(request));
    const body = JSON.stringify(await this.#send(request, () => this.#cluster.server.handle(request)));
    return new Readable({
      read() {
        this.push(body);
        this.push(null);
      },
    });
  }

  /** A request that has been sent reaches the server even if its signal aborts, as when its controller crashes. */
  async #send<T>(request: KubeRequest, handle: () => T) {
    const { clock, report } = this.#cluster;
    request.signal.throwIfAborted();
    this.#onRequest(request);
    try {
      await this.#delay();
      if (clock.now() < this.#cluster.apiDownUntil || this.#injects('apiFails')) throw buildUnavailableError();
      if (request.method && this.#injects('apiFailsAfterWrite')) {
        const write = async () => handle();
        const isLate = this.#cluster.random.chance(0.5);
        report.note(isLate ? 'write lands after its failure' : 'write lands before its failure', request.path);
        void (isLate ? this.#delay().then(write) : write()).catch(() => {});
        throw buildResetError();
      }
      const response = handle();
      await this.#delay();
      return response;
    } finally {
      request.signal.throwIfAborted();
    }
  }

  /** Delivers events in order. A broken watch loses those that are still on their way. It never times out. */
  #watch(request: KubeRequest) {
    const { clock, random, report, server, watches } = this.#cluster;
    const stream = new Readable({ read() {} });
    const send = (event: object) => stream.push(`${JSON.stringify(event)}\n`);
    let lastArrival = 0;
    const unsubscribe = server.watch(request, (event) => {
      const lagMs = this.#injects('watchIsLate') ? random.between(500, 5000) : random.between(0, 30);
      lastArrival = Math.max(lastArrival, clock.now() + lagMs);
      clock.after(lastArrival - clock.now(), () => {
        if (!watches.has(breakWatch)) return;
        if (this.#injects('watchBreaks')) breakWatch();
        else send(event);
      });
    });
    function breakWatch() {
      watches.delete(breakWatch);
      request.signal.removeEventListener('abort', breakWatch);
      unsubscribe();
      if (request.signal.aborted) return void stream.push(null);
      const how = random.pick(['closed', 'reset', 'expired'] as const);
      report.note(`watch ${how}`, request.path);
      if (how === 'reset') return void stream.destroy(buildResetError());
      if (how === 'expired') send({ type: 'ERROR', object: { code: 410 } });
      stream.push(null);
    }
    watches.add(breakWatch);
    request.signal.addEventListener('abort', breakWatch);
    return stream;
  }

  #delay() {
    const { clock, random } = this.#cluster;
    return clock.wait(this.#injects('apiIsSlow') ? random.between(500, 5000) : random.between(1, 10));
  }

  #injects(fault: keyof Cluster['rates']) {
    const { random, rates, report } = this.#cluster;
    const isInjected = random.chance(rates[fault]);
    if (isInjected) report.reached.add(fault);
    return isInjected;
  }
}
