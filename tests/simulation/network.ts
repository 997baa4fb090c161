import { EventEmitter, on } from 'node:events';
import { status } from '@grpc/grpc-js';
import type { RunDriver } from '../../engine/driver/driver.ts';
import type { ReportHandler } from '../../engine/driver/report-handler.ts';
import type { WorkerStream } from '../../engine/driver/worker-registry.ts';
import { dispatchMessage } from '../../engine/rpc/reports.ts';
import { toAssignmentMessage } from '../../proto/assignment.ts';
import type { ControllerMessage, Hello } from '../../proto/generated/skillwave/v1/worker.ts';
import type { ControllerStream } from '../../worker/session/connection.ts';
import type { Cluster, SimulatedPod } from './cluster.ts';

/** The protocol relies on the order of these messages. All others are safe to drop, repeat or reorder. */
const ORDERED_MESSAGES = new Set<string | undefined>(['suspension', 'blobRequest', 'blobChunk']);

/** Connects a worker to any live replica, which may be a deposed leader. */
export async function openWorkerStream(pod: SimulatedPod): Promise<ControllerStream> {
  const { random, clock, replicas } = pod.run.cluster;
  await clock.wait(random.between(1, 20));
  const replica = random.pick(replicas);
  if (!replica || pod.isPartitioned) throw new Error('no controller is reachable');

  const { run, worker } = pod.settings;
  const hello = { namespace: run.namespace, workflow: run.name, runUid: run.uid, worker } as Hello;
  const authorization = await replica.authorizer.authorize(pod.object.metadata, hello);
  if (pod.isPartitioned) throw new Error('no controller is reachable');
  if (authorization.kind === 'allow') return createStream(pod, authorization.driver);
  if (authorization.kind === 'deny')
    throw Object.assign(new Error(authorization.why), { code: status.PERMISSION_DENIED });
  const messages = (async function* (): AsyncGenerator<ControllerMessage> {
    yield { message: { $case: 'dismissal', value: { reason: 'Ended' } } };
  })();
  return { messages, send() {}, close() {} };
}

/** A stream that breaks loses the messages in flight. */
function createStream(pod: SimulatedPod, driver: RunDriver): ControllerStream {
  const { cluster, oracle } = pod.run;
  const { random, clock, streams } = cluster;
  const link = { isOpen: () => streams.has(breakStream), breakStream };
  const [toController, toWorker] = [createChannel(cluster, link), createChannel(cluster, link)];
  const inbox = new EventEmitter();
  const arrivals = on(inbox, 'message');
  let handler: ReportHandler | undefined;

  function breakStream() {
    if (!streams.delete(breakStream)) return;
    inbox.emit('message', undefined);
    // The controller may notice only after the worker has reconnected.
    clock.after(random.between(0, 300), () => handler?.close());
  }
  streams.add(breakStream);
  pod.breakStream = breakStream;

  const send = (message: ControllerMessage['message']) =>
    toWorker(() => inbox.emit('message', { message }), !ORDERED_MESSAGES.has(message?.$case));
  const workerStream: WorkerStream = {
    worker: pod.settings.worker,
    instance: pod.object.metadata.uid,
    async assign(assignment) {
      oracle.onAssignment(workerStream.instance, assignment);
      send({ $case: 'assignment', value: toAssignmentMessage(assignment) });
    },
    sendChunk: async (value) => send({ $case: 'blobChunk', value }),
    requestBlob: (name) => send({ $case: 'blobRequest', value: { name } }),
    acknowledge(value) {
      oracle.onAcknowledgement(value);
      send({ $case: 'acknowledgement', value });
    },
    revoke: (value) => send({ $case: 'revocation', value }),
    suspend: (suspended) => send({ $case: 'suspension', value: { suspended } }),
    dismiss(reason) {
      send({ $case: 'dismissal', value: { reason } });
      toWorker(breakStream);
    },
    disconnect: () => toWorker(breakStream),
  };

  return {
    messages: (async function* () {
      for await (const [message] of arrivals) {
        if (!message) throw new Error('the stream broke');
        yield message as ControllerMessage;
      }
    })(),
    send: (message) =>
      toController(() => {
        if (message?.$case === 'hello') handler = driver.connect(workerStream, message.value.held);
        else if (handler) dispatchMessage(message, handler);
      }, message?.$case === 'report'),
    close: breakStream,
  };
}

/**
 * One direction of a stream. It delivers in order, except that an unreliable message may be dropped, repeated or
 * overtaken. The stream breaks some time after a drop.
 */
function createChannel(
  { random, clock, rates, report }: Cluster,
  link: { isOpen: () => boolean; breakStream: () => void },
) {
  let lastArrival = 0;
  return (arrive: () => void, isUnreliable = false) => {
    function injects(fault: 'messageIsDropped' | 'messageIsRepeated' | 'messageIsLate') {
      const isInjected = isUnreliable && random.chance(rates[fault]);
      if (isInjected) report.note(fault);
      return isInjected;
    }
    const deliver = (extraMs: number) =>
      clock.after(lastArrival + extraMs - clock.now(), () => link.isOpen() && arrive());
    lastArrival = Math.max(lastArrival, clock.now() + random.between(0, 15));
    if (injects('messageIsDropped')) return void clock.after(random.between(0, 3000), link.breakStream);
    deliver(injects('messageIsLate') ? random.between(1, 500) : 0);
    if (injects('messageIsRepeated')) deliver(random.between(0, 3000));
  };
}
