import { proxyActivities } from '@temporalio/workflow';

const activities = (allowEagerDispatch) => proxyActivities({ startToCloseTimeout: '1m', allowEagerDispatch });

export async function chain(steps, call, eager) {
  for (let step = 0; step < steps; step++) await activities(eager).callModel(call);
}

export async function fan(steps, call, eager) {
  await Promise.all(Array.from({ length: steps }, () => activities(eager).callModel(call)));
}
