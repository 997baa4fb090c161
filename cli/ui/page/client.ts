import type { Problem } from '../../../core/input/problem.ts';

const token = new URLSearchParams(location.search).get('token') ?? '';

export class Fault extends Error {
  /** 0 where the server did not answer. */
  readonly status: number;
  readonly problems: Problem[];

  constructor(status: number, message: string, problems: Problem[] = []) {
    super(message);
    this.status = status;
    this.problems = problems;
  }
}

export const asFault = (error: unknown): Fault => (error instanceof Fault ? error : new Fault(500, String(error)));

/** A path below `/api`, with each value escaped. */
export function api(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return `/api${String.raw(parts, ...values.map(encodeURIComponent))}`;
}

/** Throws a `Fault` with the server's own words. */
export async function call<T>(method: string, path: string, body?: object): Promise<T> {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const unanswered = (): never => {
    const doubt = method === 'GET' ? '' : ' It may have received this all the same.';
    throw new Fault(
      0,
      `The server does not answer.${doubt} If "skillwave ui" has stopped, start it and open its new address.`,
    );
  };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) }).catch(unanswered);
  const answer: unknown = await response.json().catch(unanswered);
  if (response.ok) return answer as T;
  const { error, problems } = answer as { error: string; problems?: Problem[] };
  throw new Fault(response.status, error, problems);
}
