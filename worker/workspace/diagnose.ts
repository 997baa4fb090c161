import { truncate } from '../../core/input/text.ts';
import { transportOf } from '../../core/workspace/address.ts';
import { StepFailure } from '../attempt.ts';
import type { GitSource } from './setting.ts';

const REFUSED =
  /Authentication failed|could not read (Username|Password)|Permission denied \(|error: 40[13]|Access denied/i;
const UNTRUSTED = /Host key verification failed|certificate verif|SSL certificate problem|certificate subject name/i;
const ABSENT =
  /repository .*not found|not appear to be a git repository|not a git repository|not valid: is this a git|not exported|error: 404/i;

/** Why git could not read a repository. What is not known to last, such as an unreachable server, is tried again. */
export function diagnose(source: GitSource, gitSaid: string): StepFailure {
  const { url, secret } = source;
  const said = `Git said: ${truncate(gitSaid.replaceAll(/@{3,} ?/g, ''), 600)}`;
  const isSsh = transportOf(url) === 'ssh';
  const keys = isSsh ? 'ssh-privatekey and known_hosts' : 'username and password';
  if (UNTRUSTED.test(gitSaid)) {
    const mend = `Put ${isSsh ? 'its host key in known_hosts' : "its authority's certificate in ca.crt"}`;
    return StepFailure.lasting(
      'GitServerUntrusted',
      `The server of ${url} is not trusted. ${mend}, in the Secret that workspace.git.secret names. ${said}`,
    );
  }
  if (REFUSED.test(gitSaid)) {
    const message =
      secret === undefined
        ? `${url} needs credentials. Name a Secret with ${keys} in workspace.git.secret.`
        : `${url} refused the credentials in the Secret "${secret}". Check its ${keys}.`;
    return StepFailure.lasting('GitAuthenticationFailed', `${message} ${said}`);
  }
  if (ABSENT.test(gitSaid)) {
    return StepFailure.lasting(
      'RepositoryNotFound',
      `There is no repository at ${url}, or the credentials may not see it. Check workspace.git.url. ${said}`,
    );
  }
  return StepFailure.passing('GitUnavailable', `The repository at ${url} could not be read. ${said}`);
}

/** Whether the server would not send one commit alone. It may still send its whole history. */
export function refusesOneCommit(gitSaid: string): boolean {
  return /not our ref|unadvertised object|does not support shallow|couldn't find remote ref|bad object/i.test(gitSaid);
}
