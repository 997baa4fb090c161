import { EventEmitter, on } from 'node:events';
import type { ReportHandler } from '../../engine/driver/report-handler.ts';
import { dispatchMessage } from '../../engine/rpc/reports.ts';
import { toAssignmentMessage } from '../../proto/assignment.ts';
import type { AttemptId, ControllerMessage } from '../../proto/generated/skillwave/v1/worker.ts';
import type { ControllerStream } from '../../worker/session/connection.ts';
import type { Pod } from './pods.ts';
import type { World } from './world.ts';

/** These rely on the stream's order, where the others are safe to lose, repeat or overtake. */
const ORDERED = new Set<string | undefined>(['suspension', 'blobRequest', 'blobChunk']);

/** A stream to any controller that believes it leads. A break loses what is under way, and follows any dropped message. */
export async function dial(world: World, pod: Pod): Promise<ControllerStream> {
  const { random, clock, referee, streams } = world;
  await clock.wait(random.between(1, 20));
  const driver = random.pick(world.controllers)?.driver;
  if (!driver || pod.cutOff) throw new Error('no controller answers');

  let broken = false;
  let line: ReportHandler | undefined;
  const { rates } = world.scenario;
  /** Keeps the order, but for a `loose` message, which may also be dropped, repeated or overtaken. */
  const lane = () => {
    let last = 0;
    return (arrive: () => void, loose = false) => {
      const befalls = (what: 'messageIsDropped' | 'messageIsRepeated' | 'messageIsLate') =>
        loose && random.chance(rates[what]) && (referee.note(what), true);
      const deliver = (delay: number) => clock.after(last + delay - clock.now(), () => broken || arrive());
      last = Math.max(last, clock.now() + random.between(0, 15));
      if (befalls('messageIsDropped')) return void clock.after(random.between(0, 3000), cut);
      deliver(befalls('messageIsLate') ? random.between(1, 500) : 0);
      if (befalls('messageIsRepeated')) deliver(random.between(0, 3000));
    };
  };
  const [up, down] = [lane(), lane()];
  const inbox = new EventEmitter();
  const arrivals = on(inbox, 'message');
  const send = (message: ControllerMessage['message']) =>
    down(() => inbox.emit('message', { message }), !ORDERED.has(message?.$case));
  function cut() {
    if (!streams.delete(cut)) return;
    broken = true;
    inbox.emit('message', undefined);
    // The controller may learn of it after the worker has dialled again.
    clock.after(random.between(0, 300), () => line?.close());
  }
  streams.add(cut);
  pod.cutStream = cut;

  const connect = (held: AttemptId[]) =>
    driver.connect(
      {
        worker: pod.worker,
        instance: pod.instance,
        async assign(brief) {
          referee.assigned(pod.instance, brief);
          send({ $case: 'assignment', value: toAssignmentMessage(brief) });
        },
        sendChunk: async (value) => send({ $case: 'blobChunk', value }),
        requestBlob: (name) => send({ $case: 'blobRequest', value: { name } }),
        acknowledge(value) {
          referee.acknowledged(value);
          send({ $case: 'acknowledgement', value });
        },
        revoke: (value) => send({ $case: 'revocation', value }),
        suspend: (suspended) => send({ $case: 'suspension', value: { suspended } }),
        dismiss(reason) {
          send({ $case: 'dismissal', value: { reason } });
          down(cut);
        },
        disconnect: () => down(cut),
      },
      held,
    );

  return {
    messages: (async function* () {
      for await (const [message] of arrivals) {
        if (!message) throw new Error('the stream broke');
        yield message as ControllerMessage;
      }
    })(),
    send: (message) =>
      up(() => {
        if (message?.$case === 'hello') line = connect(message.value.held);
        else if (line) dispatchMessage(message, line);
      }, message?.$case === 'report'),
    close: cut,
  };
}
