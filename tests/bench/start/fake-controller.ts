import { EventEmitter, once } from 'node:events';
import { promisify } from 'node:util';
import { Server, ServerCredentials, type ServerDuplexStream } from '@grpc/grpc-js';
import { mapAssignmentTexts, type Assignment } from '../../../core/run/assignment.ts';
import { createCertificateAuthority, issueServerCertificate } from '../../../engine/rpc/certificates.ts';
import { toAssignmentMessage } from '../../../proto/assignment.ts';
import {
  WorkerServiceService,
  type ControllerMessage,
  type WorkerMessage,
} from '../../../proto/generated/skillwave/v1/worker.ts';

const NAME = 'controller.bench';

export interface WorkerConnection {
  /** Resolves with the step's result. */
  perform(assignment: Assignment): Promise<void>;
}

/** Serves the worker protocol over TLS without a log, so that only the worker is timed. */
export async function startFakeController() {
  const authority = await createCertificateAuthority();
  const { certificate, key } = await issueServerCertificate(authority, NAME);
  const arrivals = new EventEmitter();
  const server = new Server();
  server.addService(WorkerServiceService, {
    work(stream: ServerDuplexStream<WorkerMessage, ControllerMessage>) {
      const results = new EventEmitter().setMaxListeners(0);
      const line: WorkerConnection = {
        async perform(assignment) {
          const prepared = mapAssignmentTexts({ ...assignment, checkpoints: [] }, (text) => ({ text }));
          stream.write({ message: { $case: 'assignment', value: toAssignmentMessage(prepared) } });
          await once(results, assignment.step.spec.id);
        },
      };
      stream.on('error', () => {});
      stream.on('data', ({ message }: WorkerMessage) => {
        if (message?.$case === 'hello') arrivals.emit('line', line);
        if (message?.$case !== 'reportBatch') return;
        for (const { step, attempt, sequence, body } of message.value.reports) {
          stream.write({ message: { $case: 'acknowledgement', value: { step, attempt, sequence } } });
          if (body?.$case === 'result') results.emit(step);
          if (body?.$case === 'failure') results.emit('error', new Error(body.value.message));
        }
      });
    },
  });
  const pair = { cert_chain: Buffer.from(certificate), private_key: Buffer.from(key) };
  const port = await promisify(server.bindAsync.bind(server))('127.0.0.1:0', ServerCredentials.createSsl(null, [pair]));
  return {
    settings: {
      run: { namespace: 'bench', name: 'bench', uid: 'uid' },
      worker: 1,
      hasAgent: true,
      controller: { address: `127.0.0.1:${port}`, serverName: NAME, ca: authority.certificate },
      token: { value: 'token' },
    },
    /** Resolves with the next worker that sends Hello. */
    next: async () => (await once(arrivals, 'line'))[0] as WorkerConnection,
    close: () => server.forceShutdown(),
  };
}
