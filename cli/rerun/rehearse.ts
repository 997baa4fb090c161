import type { Catalog } from '../../core/catalog/catalog.ts';
import type { Pin, Snapshot } from '../../core/catalog/pin.ts';
import { openSnapshot } from '../../core/catalog/snapshot.ts';
import { derive } from '../../controller/driver/derive.ts';
import type { Sources } from '../../controller/driver/derive.ts';
import { expansionOf } from '../../controller/driver/open.ts';
import { derivationKey } from '../../controller/engine/decision.ts';
import type { Derivation } from '../../controller/engine/decision.ts';
import { passGates } from '../../controller/engine/gates.ts';
import type { PastRun } from '../../controller/rerun/past.ts';
import { recall } from '../../controller/rerun/recall.ts';
import { packBody } from '../../controller/store/bodies.ts';
import { InputError } from '../../core/input/problem.ts';
import type { Side } from '../../core/rerun/ingredient.ts';
import type { ServiceLookup } from '../../core/rerun/outside.ts';
import type { Entry, EntryOf } from '../../core/run/entry.ts';
import { apply } from '../../core/run/fold.ts';
import { emptyRun } from '../../core/run/run.ts';
import type { Run } from '../../core/run/run.ts';

/** A rerun that has not been committed. */
export interface Draft {
  entry: EntryOf<'Started'>;
  snapshot: Snapshot;
}

/** Takes a rerun through the engine's own gates, in memory, as far as it gets without a worker or a person. */
export async function rehearse({ entry, snapshot }: Draft, past: PastRun, services?: ServiceLookup): Promise<Side> {
  const run = emptyRun();
  apply(run, entry, 0);
  const { sources, catalogOf } = inMemory(snapshot, past, services);
  const derived = new Map<string, Entry[]>();
  for (let moving = true; moving;) {
    const wanted: Derivation[] = [];
    const entries = passGates({ run, derive: (each) => derived.get(derivationKey(each)) ?? (wanted.push(each), []) });
    for (const each of wanted) derived.set(derivationKey(each), await derive(run, each, sources));
    for (const each of [...entries, ...entries.flatMap((one) => approvalOfFan(one, run))]) apply(run, each, 0);
    if (run.finished) throw InputError.at('the rerun', `would fail: ${run.finished.cause.message}`);
    moving = entries.length + wanted.length > 0;
  }
  return { run, catalog: catalogOf(run.pin ?? entry.pin) };
}

/** A fan's items are known before anyone approves it. */
function approvalOfFan(entry: Entry, run: Run): Entry[] {
  if (entry.kind !== 'Parked' || !run.steps.get(entry.step)?.step.forEach) return [];
  return [{ kind: 'Commanded', id: entry.step, action: 'Approve', step: entry.step }];
}

function inMemory(
  first: Snapshot,
  past: PastRun,
  services: ServiceLookup | undefined,
): { sources: Sources; catalogOf: (pin: Pin) => Catalog } {
  const catalogs = new Map<string, Catalog>();
  const keep = ({ pin, parts }: Snapshot): void =>
    void catalogs.set(
      pin.digest,
      openSnapshot(pin.digest, (name) => parts.get(name)),
    );
  keep(first);
  const catalogOf = ({ digest }: Pin): Catalog => catalogs.get(digest) as Catalog;
  const warned = new Set<string>();
  const gathered = new Map<string, string>();
  const sources: Sources = {
    read: async (body) => ('blob' in body ? gathered.get(body.blob) : undefined) ?? past.text(body),
    async store(text) {
      const { body } = await packBody(text);
      if ('blob' in body) gathered.set(body.blob, text);
      return body;
    },
    expand: (source) => expansionOf(source, { open: async (pin) => catalogOf(pin), write: async (each) => keep(each) }),
    recall(run, state) {
      const now = { run, catalog: catalogOf(run.pin ?? first.pin) };
      return recall(
        state,
        { now, past, services, warned, carry: async ({ output = { text: '' }, changes }) => ({ output, changes }) },
        sources,
      );
    },
    inTurn: async (work) => work(),
  };
  return { sources, catalogOf };
}
