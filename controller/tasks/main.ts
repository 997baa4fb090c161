// The program of the controller's task processes. It ends when the controller closes its channel.
import { getHeapStatistics } from 'node:v8';
import { InputError, messageOf } from '../../core/input/problem.ts';
import { LayerCache } from './catalog-layers.ts';
import type { TaskResult, ChildMessage } from './pool.ts';
import { executeTask } from './tasks.ts';
import type { TaskRequest } from './tasks.ts';

const cache = new LayerCache();
const post = (message: ChildMessage): void => void process.send?.(message);

function execute({ name, input, layers }: TaskRequest): TaskResult {
  try {
    if (layers.some(({ configMaps }) => configMaps)) post({ kind: 'loading' });
    const catalogs = cache.load(layers);
    post({ kind: 'started' });
    return { output: executeTask(name, input, catalogs) };
  } catch (error) {
    return error instanceof InputError ? { problems: error.problems } : { error: messageOf(error) };
  }
}

process.on('message', (request: TaskRequest) => {
  const result = execute(request);
  post({ kind: 'finished', result, layers: cache.keys, heapBytes: getHeapStatistics().used_heap_size });
});
