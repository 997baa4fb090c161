import type { TemplateObject } from '../kubernetes/objects.ts';

export interface ScheduleStanding {
  namespace: string;
  template: string;
  /** Times that have passed without a run. It is kept in the status, so it outlasts a controller. */
  missed: number;
  /** When the next run is due. A time in the past means that it is late; none, that the template is not valid. */
  dueAt?: number;
}

/** How each schedule stands, for metrics. */
export function scheduleStandings(templates: Iterable<TemplateObject>): ScheduleStanding[] {
  return [...templates]
    .filter(({ spec }) => typeof spec === 'object' && spec !== null && 'schedule' in spec)
    .map(({ metadata: { namespace, name }, status }) => ({
      namespace,
      template: name,
      missed: status?.missed ?? 0,
      dueAt: status?.nextScheduleTime === undefined ? undefined : Date.parse(status.nextScheduleTime),
    }));
}
