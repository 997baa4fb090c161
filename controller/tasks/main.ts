// The entry point of the controller's task processes. A process exits when the controller closes its IPC channel.
import { getHeapStatistics } from 'node:v8';
import { getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import type { TaskProcessMessage, TaskResult } from './pool.ts';
import { CatalogLayerCache, executeTask, type TaskRequest } from './tasks.ts';

const cache = new CatalogLayerCache();
const post = (message: TaskProcessMessage): void => void process.send?.(message);

function execute({ name, input, layers }: TaskRequest): TaskResult {
  try {
    if (layers.some(({ configMaps }) => configMaps)) post({ kind: 'loading' });
    const catalogs = cache.load(layers);
    post({ kind: 'started' });
    return { output: executeTask(name, input, catalogs) };
  } catch (error) {
    return error instanceof InputError ? { problems: error.diagnostics } : { error: getErrorMessage(error) };
  }
}

process.on('message', (request: TaskRequest) => {
  const result = execute(request);
  post({ kind: 'finished', result, layers: cache.keys, heapBytes: getHeapStatistics().used_heap_size });
});
