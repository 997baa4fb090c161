import { DBOS } from '@dbos-inc/dbos-sdk';
import pg from 'pg';
import { callModel, serve } from './serve.js';

const [systemDatabaseUrl] = process.argv.slice(2);

const chain = DBOS.registerWorkflow(
  async (steps, call) => {
    for (let step = 0; step < steps; step++) await DBOS.runStep(() => callModel(call), { name: 'call' });
  },
  { name: 'chain' },
);

DBOS.setConfig({ name: 'bench', systemDatabaseUrl, logLevel: 'error' });
await DBOS.launch();
await DBOS.registerQueue('fan', { minPollingIntervalMs: 50 });
const database = new pg.Pool({ connectionString: systemDatabaseUrl, max: 1 });

/** Asks the database, and seldom, since a thousand handles that poll for their results would slow the work. */
async function lastCommit() {
  const query = `select count(*) filter (where status <> 'SUCCESS') as open, max(updated_at) as at from dbos.workflow_status`;
  for (;;) {
    const [{ open, at }] = (await database.query(query)).rows;
    if (open === '0') return Number(at);
    await new Promise((resolve) => setTimeout(resolve, 250));
  }
}

serve({
  chain: (steps, call) => chain(steps, call).then(lastCommit),
  async fan(steps, call) {
    await Promise.all(Array.from({ length: steps }, () => DBOS.startWorkflow(chain, { queueName: 'fan' })(1, call)));
    return lastCommit();
  },
});
