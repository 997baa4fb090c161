import { InputError } from '../../core/input/problem.ts';
import type { Problem } from '../../core/input/problem.ts';

type Status = 400 | 401 | 403 | 404 | 409 | 413 | 422 | 428;

/** A request that is not carried out, with the HTTP status that says why. */
export class Refusal extends Error {
  override readonly name = 'Refusal';
  readonly status: Status;
  readonly problems?: readonly Problem[];

  constructor(status: Status, message: string, problems?: readonly Problem[]) {
    super(message);
    this.status = status;
    this.problems = problems;
  }
}

/** Throws the error on. Where a name was looked up, bad input means that nothing has it. */
export function notFound(error: unknown): never {
  throw error instanceof InputError ? new Refusal(404, error.message) : error;
}
