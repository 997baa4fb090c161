import type { Commit, RunEvent } from '../../core/run/events.ts';
import type { TestNamespace } from '../cluster/harness/namespace.ts';
import type { SeenRequest } from '../support/model-server.ts';
import { parseTask, type Workload } from './workloads.ts';

interface StoredRecord {
  metadata: { labels: Record<string, string> };
  spec: { sequence: number; record: string };
}

/**
 * Compares the model server's requests with each run's log. Returns the violations and the number of repeated calls.
 */
export async function audit(space: TestNamespace, workloads: Workload[], requests: SeenRequest[], killed: Set<string>) {
  const records = (await space.list<StoredRecord>('runrecords')).sort((a, b) => a.spec.sequence - b.spec.sequence);
  const calls = requests.map((request) => ({ ...parseTask(request), turn: request.turn }));
  const violations: string[] = [];
  let repeats = 0;
  for (const { name, turns } of workloads) {
    const log = records
      .filter(({ metadata }) => metadata.labels['skillwave.dev/workflow'] === name)
      .flatMap(({ spec }) => (JSON.parse(spec.record) as Commit).events);
    for (const [step, expected] of turns) {
      const events = log.filter((event) => 'step' in event && event.step === step);
      const among = (holds: (event: RunEvent) => unknown) => events.filter(holds).length;
      const served = calls.filter((call) => call.run === name && call.step === step);
      const paid = among((event) => event.kind === 'Checkpointed' && event.usage);
      const killedWorkers = among((event) => event.kind === 'Assigned' && killed.has(event.instance));
      const wrong = (what: string) => violations.push(`${name} ${step}: ${what}`);
      if (among(({ kind }) => kind === 'Succeeded') !== 1) wrong('the log does not have exactly one result');
      if (paid !== expected) wrong(`the log has ${paid} turns of ${expected}`);
      if (new Set(served.map(({ turn }) => turn)).size !== expected) wrong('the server did not see each turn');
      if (served.length - expected > killedWorkers)
        wrong(`${served.length - expected} calls were repeated, for ${killedWorkers} killed workers`);
      repeats += served.length - expected;
    }
  }
  return { violations, repeats };
}
