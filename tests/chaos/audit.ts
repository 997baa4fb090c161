import type { Commit, RunEvent } from '../../core/run/events.ts';
import type { TestNamespace } from '../cluster/harness/namespace.ts';
import type { SeenRequest } from '../support/model-server.ts';
import { taskOf, type Workload } from './workloads.ts';

interface StoredRecord {
  metadata: { labels: Record<string, string> };
  spec: { sequence: number; record: string };
}

/** Holds the model server's record against each run's log. Gives what is wrong, and how many calls were repeated. */
export async function audit(space: TestNamespace, workloads: Workload[], requests: SeenRequest[], killed: Set<string>) {
  const records = (await space.list<StoredRecord>('runrecords')).sort((a, b) => a.spec.sequence - b.spec.sequence);
  const calls = requests.map((request) => ({ ...taskOf(request), turn: request.turn }));
  const wrongs: string[] = [];
  let repeats = 0;
  for (const { name, turns } of workloads) {
    const log = records
      .filter(({ metadata }) => metadata.labels['skillwave.dev/workflow'] === name)
      .flatMap(({ spec }) => (JSON.parse(spec.record) as Commit).events);
    for (const [step, expected] of turns) {
      const entries = log.filter((entry) => 'step' in entry && entry.step === step);
      const among = (holds: (entry: RunEvent) => unknown) => entries.filter(holds).length;
      const served = calls.filter((call) => call.run === name && call.step === step);
      const paid = among((entry) => entry.kind === 'Checkpointed' && entry.usage);
      const struck = among((entry) => entry.kind === 'Assigned' && killed.has(entry.instance));
      const wrong = (what: string) => wrongs.push(`${name} ${step}: ${what}`);
      if (among(({ kind }) => kind === 'Succeeded') !== 1) wrong('the log has not exactly one result');
      if (paid !== expected) wrong(`the log has ${paid} turns of ${expected}`);
      if (new Set(served.map(({ turn }) => turn)).size !== expected) wrong('the server did not see each turn');
      if (served.length - expected > struck)
        wrong(`${served.length - expected} calls were repeated, for ${struck} killed workers`);
      repeats += served.length - expected;
    }
  }
  return { wrongs, repeats };
}
