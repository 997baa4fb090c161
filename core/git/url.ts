const TRANSPORTS = ['http', 'ssh', 'git', 'file'] as const;

const FORMS = 'Give an https://, http://, ssh:// or git:// URL, or USER@HOST:PATH.';

/** Returns the transport that git would use, or undefined for one that is not allowed, such as a remote helper. */
export function detectGitTransport(url: string): (typeof TRANSPORTS)[number] | undefined {
  const scheme = /^([A-Za-z][A-Za-z0-9+.-]*):\/\//.exec(url)?.[1];
  if (scheme !== undefined) return scheme === 'https' ? 'http' : TRANSPORTS.find((name) => name === scheme);
  if (/^[A-Za-z0-9+.-]*::/.test(url)) return undefined;
  return /^[^/]+:/.test(url) ? 'ssh' : 'file';
}

/** Over HTTP a user name alone counts as a credential, since a token is often written in its place. */
export function hasCredentialsInUrl(url: string): boolean {
  return /^\s*([a-z][\w+.-]*:\/\/[^/:[]*:(?!\d+\/)[^@]*|https?:\/\/[^/]*)@/i.test(url);
}

/** Returns what is wrong with the URL, as the end of a sentence. It omits the URL, which may hold a password. */
export function validateGitUrl(url: string): string | undefined {
  if (url.trim() === '') return `is empty. ${FORMS}`;
  if (/\p{Cc}/u.test(url) || url !== url.trim()) return 'holds a control character, or a space at an end. Remove it.';
  if (hasCredentialsInUrl(url)) {
    return 'holds credentials. Take them out, and put them in the Secret that workspace.git.secret names, as username and password.';
  }
  const transport = detectGitTransport(url);
  if (transport === undefined || /^(\w+:\/\/)?([^/@]*@)?-/.test(url)) return `is not a repository URL. ${FORMS}`;
  return transport === 'http' && !URL.canParse(url) ? `is not a valid URL. ${FORMS}` : undefined;
}

/** Returns what is wrong with a ref, as the end of a sentence. The rules are those of `git check-ref-format`. */
export function validateGitRef(ref: string): string | undefined {
  const forbidden = /^$|^[-/]|[\p{Cc} ~^:?*[\\]|\.\.|@\{|\/\/|(^|\/)\.|\.lock(\/|$)|[/.]$/u;
  if (!forbidden.test(ref)) return undefined;
  return `is ${JSON.stringify(ref)}, which is not a valid name for a branch, a tag or a commit.`;
}
