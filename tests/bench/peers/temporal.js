import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { callModel, serve } from './serve.js';

const [address] = process.argv.slice(2);
const taskQueue = 'bench';

Runtime.install({ logger: new DefaultLogger('ERROR') });
const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  workflowsPath: join(import.meta.dirname, 'temporal-workflows.js'),
  activities: { callModel },
  maxConcurrentActivityTaskExecutions: 1000,
});
void worker.run();
const client = new Client({ connection: await Connection.connect({ address }) });

const shape = (name, eager) => async (steps, call) => {
  const handle = await client.workflow.start(name, { taskQueue, workflowId: randomUUID(), args: [steps, call, eager] });
  await handle.result();
  return (await handle.describe()).closeTime.getTime();
};

serve({
  chain: shape('chain', false),
  fan: shape('fan', false),
  'eager chain': shape('chain', true),
  'eager fan': shape('fan', true),
});
