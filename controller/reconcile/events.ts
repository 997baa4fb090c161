import { firstBytes } from '../../core/input/text.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Api } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { Kind, KubeObject } from '../kubernetes/objects.ts';

export interface Notice extends Cause {
  type: 'Normal' | 'Warning';
}

/** Events that may wait for the API server at once. Events are a courtesy, so more are dropped. */
const IN_FLIGHT = 64;

export class Events {
  readonly #api: Api;
  readonly #signal: AbortSignal;
  readonly #onFault: (error: unknown) => void;
  #inFlight = 0;

  constructor(api: Api, signal: AbortSignal, onFault: (error: unknown) => void) {
    this.#api = api;
    this.#signal = signal;
    this.#onFault = onFault;
  }

  post(
    { apiVersion, kind }: Kind<KubeObject>,
    { metadata: { namespace, name, uid } }: KubeObject,
    notice: Notice,
  ): void {
    if (this.#inFlight >= IN_FLIGHT) return;
    const now = new Date().toISOString();
    const event = {
      metadata: { generateName: `${uid}-` },
      involvedObject: { apiVersion, kind, namespace, name, uid },
      ...notice,
      message: firstBytes(notice.message, 1024),
      source: { component: 'skillwave' },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    this.#inFlight++;
    void new Collection(this.#api, kinds.events, namespace)
      .create(event, this.#signal)
      .catch(this.#onFault)
      .finally(() => this.#inFlight--);
  }
}
