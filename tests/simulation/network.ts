import { EventEmitter, on } from 'node:events';
import type { Line } from '../../controller/driver/peer.ts';
import { toReport } from '../../controller/rpc/messages.ts';
import type { ControllerMessage } from '../../proto/generated/skillwave/v1/worker.ts';
import type { Stream } from '../../worker/session/dial.ts';
import type { Pod } from './pods.ts';
import type { World } from './world.ts';

/** A stream to any controller that believes it leads. Each way keeps its order, and a break loses what is under way. */
export async function dial(world: World, pod: Pod): Promise<Stream> {
  const { random, clock, referee, streams } = world;
  await clock.wait(random.between(1, 20));
  const driver = random.pick(world.controllers)?.driver;
  if (!driver || pod.cutOff) throw new Error('no controller answers');

  let broken = false;
  let line: Line | undefined;
  const lane = () => {
    let last = 0;
    return (arrive: () => void) => {
      last = Math.max(last, clock.now() + random.between(0, 15));
      clock.after(last - clock.now(), () => broken || arrive());
    };
  };
  const [up, down] = [lane(), lane()];
  const inbox = new EventEmitter();
  const arrivals = on(inbox, 'message');
  const send = (message: ControllerMessage['message']) => down(() => inbox.emit('message', { message }));
  function cut() {
    if (!streams.delete(cut)) return;
    broken = true;
    inbox.emit('message', undefined);
    // The controller may learn of it after the worker has dialled again.
    clock.after(random.between(0, 300), () => line?.close());
  }
  streams.add(cut);
  pod.cutStream = cut;

  const connect = (assigned: boolean) =>
    driver.connect(
      {
        worker: pod.worker,
        instance: pod.instance,
        assign(assignment) {
          referee.assigned(pod.instance, assignment);
          send({ $case: 'assignment', value: { json: JSON.stringify(assignment) } });
        },
        acknowledge(value) {
          referee.acknowledged(value);
          send({ $case: 'acknowledgement', value });
        },
        dismiss(reason) {
          send({ $case: 'dismissal', value: { reason } });
          down(cut);
        },
        drop: () => down(cut),
      },
      assigned,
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
        if (message?.$case === 'hello') line = connect(message.value.assigned);
        if (message?.$case === 'report') line?.report(toReport(message.value)!);
      }),
    close: cut,
  };
}
