import { digestOf } from '../../core/digest.ts';

export type Attributes = Record<string, string | number | boolean | string[] | undefined>;

export interface SpanEvent {
  name: string;
  at: number;
  attributes: Attributes;
}

/** A span in no library's form. Times are in milliseconds since the epoch. */
export interface Span {
  id: string;
  parent?: string;
  name: string;
  /** Whether it is a request to another service. */
  client?: boolean;
  start: number;
  end: number;
  attributes: Attributes;
  events: SpanEvent[];
  /** How many events had no room. */
  droppedEvents: number;
  /** Present where it failed. */
  error?: { message?: string };
}

const MOST_EVENTS = 128;

/** The run's UID without its hyphens, so that a person can go from a Workflow to its trace. */
export function traceIdOf(uid: string): string {
  const plain = uid.replaceAll('-', '');
  return /^[0-9a-f]{32}$/.test(plain) ? plain : digestOf(uid).slice(0, 32);
}

/** The same on every controller. */
export function spanIdOf(...path: (string | number)[]): string {
  return digestOf(JSON.stringify(path)).slice(0, 16);
}

export function begin(fields: Omit<Span, 'end' | 'events' | 'droppedEvents'>): Span {
  return { ...fields, end: fields.start, events: [], droppedEvents: 0 };
}

export function addEvent(span: Span, event: SpanEvent): void {
  if (span.events.length < MOST_EVENTS) span.events.push(event);
  else span.droppedEvents++;
}
