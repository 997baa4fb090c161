import { createServer } from 'node:http';
import type { Server } from 'node:http';
import { messageOf } from '../../core/input/problem.ts';
import type { Metrics } from './metrics.ts';

/** Serves `/metrics` and the probes. A standby is ready too, or a rolling update would wait for ever. */
export function serveMetrics(port: number, metrics: Metrics, isReady: () => boolean): Server {
  return createServer((request, response) => {
    const answer = (status: number, text: string, type = 'text/plain'): void => {
      response.writeHead(status, { 'content-type': type }).end(text);
    };
    switch (request.url?.split('?')[0]) {
      case '/healthz':
        return answer(200, 'ok\n');
      case '/readyz':
        return isReady() ? answer(200, 'ok\n') : answer(503, 'not serving workers\n');
      case '/metrics':
        return void metrics.text().then(
          (text) => answer(200, text, metrics.registry.contentType),
          (error: unknown) => answer(500, messageOf(error)),
        );
      default:
        return answer(404, 'try /metrics, /healthz or /readyz\n');
    }
  }).listen(port);
}
