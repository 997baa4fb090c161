// Decides which values are secret. A Secret also holds plain settings, which must reach outputs and files unmasked.
import { isUtf8 } from 'node:buffer';
import { existsSync } from 'node:fs';
import { tryParseJson } from '../../core/parse/json.ts';

/** Where a value comes from. In a shell, a secret-sounding name often holds a placeholder or a setting. */
type SecretOrigin = 'step secret' | 'worker secret' | 'shell';

/** What a name implies about its value. `key` is ambiguous, and `setting of a secret` is a name such as `TOKEN_URL`. */
type NameKind = 'password' | 'token' | 'key' | 'setting of a secret' | 'setting' | 'unknown';

// Names are matched as lower-case words separated by spaces.
const PASSWORD_NAME =
  /(password|passwd|passphrase|passcode|mnemonic|seed phrase|secret|\w pwd)s?\b|\b(pass|pw|pin)( ?\d+)?$/;
const TOKEN_NAME =
  /(token|credential|cookie|(api|access|private|license|signing|encryption|master) ?key)s?\b|\b(pat|jwt|authorization)\b/;
const KEY_NAME = /((?<!mon|tur|hot)keys?|webhook|\b(auth|sig|signature|salt|pepper))( ?\d+)?$/;
/** Keys that identify data. Some providers call a credential `PRIMARY_KEY`, so a generated value is secret. */
const DATA_KEY_NAME = /\b(sort|partition|primary|foreign|object|s3|routing|issue|ticket|row|hash|range) key$/;
/** These usually hold the name of a key or an entry, but sometimes a credential. */
const NAMED_KEY_NAME = /\b(ssh|gpg|pgp|jira|space|sonar|config|env|feature|flag|state|label|tag) key$/;
/** By Kubernetes convention these hold the name of a Secret. Vault's `SECRET_ID` is a credential. */
const SECRET_REFERENCE_NAME = /\b(pull|tls|existing) secrets?$|\bsecret id$/;
/** A name with one of these suffixes is a setting, unless it also names a secret, as in `DB_PASSWORD_APP`. */
const OWNER_NAME =
  /\b(app|service|deployment|queue|topic|channel|tenant|subscription|team|(?<!service )account|org|organi[sz]ation|workspace|database|group|distribution|release|build|base|head)$/;
/** A name that contains one of these words is a setting, as in `BUCKET_LOGS`, unless it also names a secret. */
const SUBJECT_NAME =
  /\b(bucket|model|llm|image|img|commit|sha|git hash)\b(?!.*\b(login|creds?|bearer|api|access|license))/;
/** After `password`, this suffix says whose password it is. After `token`, the value is as often the owner's name. */
const HOLDER_NAME = /\b(user|owner|account|org)$/;
/** Suffixes that only distinguish similar variables, as in `TENANT_ID_PROD`. */
const QUALIFIERS = /( (\d+|prod|production|staging|stage|dev|test|qa|eu|us|old|new|short|https?))+$/;
/** Variables that hold prose, in which `password: reset` is not a field. */
const PROSE_NAME = /\b(message|msg|title|subject|description|summary)$/;
const PUBLIC_KEY_NAME = /\b(public|pub|publishable|cache|project|idempotency|kms) key$/;
const IDENTIFIER_WORDS =
  'ids?|(tenant|client|account|project|subscription)id|[ug]uid|arn|sha\\d*|commit|rev|revision|ref|tag|digest|checksum|fingerprint|version|image|' +
  'dir|directory|folder|path|file|filename|sock|socket|hosts?|hostname|domain|port|model|name|user|username|email';
const SETTING_WORDS =
  'url|uri|endpoint|address|server|header|field|param|prefix|suffix|label|region|zone|branch|bucket|cluster|' +
  'namespace|project|environment|method|mode|type|kind|format|provider|backend|store|source|manager|helper|command|' +
  'scheme|strategy|policy|algorithm|alg|encoding|issuer|audience|scopes?|realm|role|level|enabled|disabled|required|' +
  'ttl|timeout|expiry|expiration|lifetime|age|interval|days|hours|minutes|seconds|ms|length|size|limit|count|budget|rounds|' +
  'threshold|rate|cache|storage|location|rotation|hasher|engine|driver|vault|env|var|variable|claim|prompt|' +
  'algo|expires|(expires|key|token) in|grant|usage|symbol|same ?site|scanning|profile|title|subject|' +
  'iss|aud|duration|validity|mount|min|max|regex|pattern|paths|addr|cmd|permissions';
const IDENTIFIER_NAME = new RegExp(`\\b(${IDENTIFIER_WORDS})$`);
const SETTING_NAME = new RegExp(`\\b(${IDENTIFIER_WORDS}|${SETTING_WORDS})$|\\b(max|min|num|use|enable|disable) `);

/** Token formats of GitHub, GitLab, Slack, npm, Hugging Face, Stripe, AWS, Google and model providers, and JWTs. */
const ISSUED_TOKEN =
  /(?<![\w-])(?:(?:gh[pousr]|github_pat|npm|hf|[sr]k_(?:live|test))_\w{20,}|(?:glpat|xox[abprs]|sk)-(?=[\w-]{0,40}\d)[\w-]{20,}|A[KS]IA[A-Z\d]{16}\b|AIza[\w-]{35}|eyJ[\w-]{8,512}\.eyJ[\w-]{8,}\.[\w-]{8,})/g;
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY/;
/** Values that are public under any name. */
const PUBLIC_VALUES = [
  /^(-----BEGIN (?:CERTIFICATE|[A-Z ]*PUBLIC KEY[A-Z ]*)-----[\s\w+/=]+-----END [A-Z ]+-----\s*)+$/,
  /^((ssh-(rsa|ed25519)|ecdsa-sha2-\w+) AAAA.+(\n+|$))+$/,
  // An image with a digest, or with a commit as its tag.
  /^[\w./:-]+@sha256:[\da-f]{64}$|^[a-z][\w.-]*\/[\w./-]+:[\da-f]{7,40}$/,
  // The names and ids of AWS resources.
  /^arn:aws[\w-]*:\S+$|^((vpc|subnet|sg|ami|vol|snap|i)-[\da-f]{17},?)+$/,
  // Stripe's publishable keys, and age's recipients.
  /^pk_(live|test)_\w+$|^age1[a-z\d]{58}$/,
];
const URL_START = /^(?:[a-z][a-z\d+.-]*:)+\/\//i;
/** `new URL` is not used, because it rejects the host lists and unescaped passwords that database clients accept. */
const URL_LOGINS = [
  /:\/\/([^\s/:@]*)(?::(?!\d+[/?#])(\S{1,512}?))?@(?!sha256:)(?=[^\s@/]*(?:[/\s]|$))/g,
  // A password with both `@` and `/` ends at a later `@`.
  /:\/\/([^\s/:@]*):(?!\d+[/?#])([^\s:?]{1,512})@(?!sha256:)/g,
];
/** `name=value` or `name: value`, as in a query, a connection string, JSON, YAML or an `.npmrc`. */
const FIELD_NAME = /(?<![\w.-])([\w.-]{1,64})["']?(?:[ \t]*=[ \t]*|: [|>]-?\n +| *:[ \t]+| *:\s*(?=["']))/g;
const FIELD_VALUE = /^(?:"(?:\\.|[^"\\])*"|'[^']*'|(?:(?:Bearer|Basic|Token) )?[^\s;&,"']+)/i;
const SECRET_FIELD = /pass|pw|pin|secret|token|key|cred|cookie|auth|sig|hook|pat|jwt/i;
/** A line of a `.env`, YAML or properties file. An unquoted password runs to the end of the line or to a comment. */
const PASSWORD_LINE = /^[ \t]*(?:export )?([\w.-]{0,64}pass(?:word|phrase))[ \t]*[=:][ \t]*([^\s"'|>].*?)(?: #.*)?$/gim;
/** Passwords on a command line, in a `.netrc`, in XML, and in the DSN of Go's MySQL driver. */
const OTHER_PASSWORDS = [
  /(?:^|\s)--(?:password|token|api-key) +([^\s"'$-]\S{3,})/g,
  /<pass(?:word|phrase)>([^<$]{4,512})</g,
  /\blogin\s+\S{1,256}\s+password\s+(\S{4,})/g,
  /^[\w.-]+:(\S{4,512})@(?:tcp|unix)\(/g,
];
const FIELD_CHARS = 16_384;
const FILE_NAME =
  /^(~|\.{1,2})\/|^\.ssh\/|^id_[a-z\d_-]+$|^[\w-]+_(rsa|ecdsa|ed25519)$|^[\w./-]+\.(pem|key|pub|crt|p12|pfx|jks|json|ya?ml|txt|csv|gpg|asc)$/;
const SWITCH = /^(true|false|yes|no|on|off|none|null|enabled|disabled|required|optional)$/i;
const DEFAULT_PASSWORD = /^(password|pass|secret|test|admin|root|user|guest|example|postgres|mysql|redis)$/i;

/** A shorter token is a placeholder, such as the key `ollama`. */
const MIN_TOKEN_CHARS = 8;
/** A shorter value occurs in most texts by chance. */
const MIN_PASSWORD_CHARS = 4;

/** Returns the value if it is secret, and any secrets inside it, such as a URL's password or a JSON field. */
export function findSecrets(name: string, given: string, origin: SecretOrigin): string[] {
  const value = given.trim();
  const secrets = [...findSecretsInValue(name, value, origin), ...findEmbeddedSecrets(name, value, origin)];
  // Credential files are often stored in base64, and decoded by the step that uses them.
  const decoded = decodeBase64(value);
  const encoded = decoded === undefined ? [] : findEmbeddedSecrets(name, decoded, origin);
  if (decoded !== undefined && PRIVATE_KEY.test(decoded)) encoded.push(decoded);
  return [...new Set([...secrets, ...(encoded.length > 0 ? [value, ...encoded] : [])])];
}

/** Whether an API key is only a placeholder word, as in `OPENAI_API_KEY=anything`. */
export function isPlaceholderKey(value: string): boolean {
  if (value.length < MIN_TOKEN_CHARS) return true;
  return /^([A-Za-z][a-z]{0,11}|[A-Z]{1,12})$/.test(value) && !/secret|passw/i.test(value);
}

function findEmbeddedSecrets(name: string, text: string, origin: SecretOrigin): string[] {
  const isProse = PROSE_NAME.test(splitWords(name));
  const fields = isProse ? [] : [...findSecretFields(text, origin), ...findOtherPasswords(text)];
  return [...findUrlPasswords(text), ...fields, ...(text.match(ISSUED_TOKEN) ?? [])];
}

function findSecretFields(text: string, origin: SecretOrigin): string[] {
  const secrets: string[] = [];
  const isFile = text.includes('\n');
  let readTo = 0;
  let otherReadTo = 0;
  for (const { 0: start, 1: name = '', index } of text.matchAll(FIELD_NAME)) {
    const isNamed = SECRET_FIELD.test(name);
    if (index < readTo || !(isNamed || (isFile && origin !== 'shell' && index >= otherReadTo))) continue;
    const from = index + start.length;
    const value = FIELD_VALUE.exec(text.slice(from, from + FIELD_CHARS))?.[0] ?? '';
    if (!isNamed) {
      // As for the Secret's own keys, a value that looks generated is secret under any name.
      otherReadTo = from + value.length;
      if (looksGenerated(unquote(value))) secrets.push(...findSecretsInValue(name, unquote(value), origin));
      continue;
    }
    // A URL may contain fields of its own.
    if (!URL_START.test(unquote(value))) readTo = from + value.length;
    secrets.push(...findSecretsInValue(name, unquote(value), 'shell'));
    // Docker's `auth` is `user:password` in base64.
    const password = name === 'auth' ? /^[^\s:]+:(\S+)$/.exec(decodeBase64(unquote(value)) ?? '')?.[1] : undefined;
    if (password) secrets.push(...findSecretsInValue('password', password, 'shell'));
  }
  for (const [, name = '', value = ''] of isFile ? text.matchAll(PASSWORD_LINE) : []) {
    secrets.push(...findSecretsInValue(name, value.trim(), 'shell'));
  }
  return secrets;
}

function findSecretsInValue(name: string, value: string, origin: SecretOrigin): string[] {
  const words = splitWords(name);
  const kind = classifyName(words);
  if (PRIVATE_KEY.test(value)) return [value];
  if (isPublic(value)) return [];
  if (URL_START.test(value)) {
    // Anyone who knows a webhook's URL can post to it.
    const mayBeWebhook = /hook/.test(words) || (origin !== 'shell' && /hook/.test(value));
    const segments = mayBeWebhook || kind === 'password' ? value.split(/[/?#&=]/).slice(3) : [];
    return segments.filter((segment) => looksGenerated(segment) || /^[A-Za-z\d]{20,}$/.test(segment));
  }
  const credential = /^(?:Bearer|Basic|Token) +(\S+)$/i.exec(value)?.[1];
  if (credential && (kind === 'token' || kind === 'key' || words.endsWith('header'))) {
    return origin === 'step secret' || !isPlaceholderKey(credential) ? [credential] : [];
  }
  if (value.length < MIN_PASSWORD_CHARS || SWITCH.test(value) || isPath(value, kind)) return [];
  return isSecret(kind, words.replace(QUALIFIERS, ''), value, origin) ? [value] : [];
}

function isSecret(kind: NameKind, words: string, value: string, origin: SecretOrigin): boolean {
  switch (kind) {
    case 'password':
      if (words.endsWith('pin') && /^v?\d+(\.\d+)+$/.test(value)) return false;
      return origin !== 'shell' || !(DEFAULT_PASSWORD.test(value) || words.split(' ').includes(value.toLowerCase()));
    case 'token':
      if (words.endsWith('tokens') && /^\d+$/.test(value)) return false;
      return !FILE_NAME.test(value) && (origin === 'step secret' || !isPlaceholderKey(value));
    case 'key':
      if (FILE_NAME.test(value)) return false;
      if (DATA_KEY_NAME.test(words)) return looksGenerated(value) || /\S:\S/.test(value);
      if (words.endsWith('auth')) return /\S:\S/.test(value) || !(isPlaceholderKey(value) || isIdentifier(value));
      if (/\b(gpg|pgp) key$/.test(words) && /^[\dA-F]{16,40}$/.test(value)) return false;
      if (NAMED_KEY_NAME.test(words)) return looksGenerated(value) || looksLikePassword(value) || /\d{3}/.test(value);
      return origin === 'step secret' || !(isPlaceholderKey(value) || (origin === 'shell' && isIdentifier(value)));
    case 'setting of a secret':
      return looksGenerated(value);
    case 'unknown':
      if (words.endsWith('login') && /^[^\s:]+:[^\s:]{4,}$/.test(value)) return true;
      return origin !== 'shell' && (looksGenerated(value) || looksLikePassword(value) || looksLikeSerial(value));
    case 'setting':
      return false;
  }
}

function classifyName(words: string): NameKind {
  const kind = PASSWORD_NAME.test(words) ? 'password' : TOKEN_NAME.test(words) ? 'token' : undefined;
  const mentionsKey = /key\b|\b(auth|pass)\b/.test(words);
  if (SECRET_REFERENCE_NAME.test(words)) return 'setting of a secret';
  if (kind && /\b(password|secret|token|key) (for|of) /.test(words)) return kind;
  if (QUALIFIERS.test(words) && !words.includes('passw')) {
    const plain = classifyName(words.replace(QUALIFIERS, ''));
    return kind && plain === 'setting' ? 'setting of a secret' : plain;
  }
  if (kind && HOLDER_NAME.test(words)) return words.includes('passw') ? kind : 'setting of a secret';
  const isNeutral = !kind && !mentionsKey && !KEY_NAME.test(words);
  if (isNeutral && (OWNER_NAME.test(words) || SUBJECT_NAME.test(words))) return 'setting';
  if (IDENTIFIER_NAME.test(words) || PUBLIC_KEY_NAME.test(words)) return 'setting';
  if (SETTING_NAME.test(words)) return kind || mentionsKey ? 'setting of a secret' : 'setting';
  return kind ?? (KEY_NAME.test(words) ? 'key' : mentionsKey ? 'setting of a secret' : 'unknown');
}

function splitWords(name: string): string {
  return name
    .replaceAll(/(?<=[a-z])(?=[A-Z])/g, ' ')
    .toLowerCase()
    .replaceAll(/[^a-z\d]+/g, ' ')
    .trim();
}

/** Random text switches between digits, lower case and upper case far more often than names such as `eu-west-1` do. */
function looksGenerated(value: string): boolean {
  if (/\s/.test(value) || /^[\w.-]+\.[a-z]{2,}([:/]|$)/.test(value)) return false;
  if (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(value)) return true;
  return (value.match(/[A-Za-z\d]{12,}/g) ?? []).some((run) => {
    const pieces = run.match(/\d+|[A-Z]?[a-z]+|[A-Z]+/g) ?? [];
    const isHex = /^(?=.*\d)(?=.*[a-f])[\da-f]{16,}$/i.test(run);
    const isLong = run.length >= 24 && /\d/.test(run) && /[a-z]/i.test(run);
    return isHex || isLong || (pieces.length >= 5 && run.length / pieces.length < 3.5);
  });
}

/** Such as `Tr0ub4dor&3`, `s3cr3t-valu3s` or `my-secret-1`. */
function looksLikePassword(value: string): boolean {
  if (!/^[^\s/:=,{[]{8,128}$/.test(value) || /\.[a-z]{2,}$/.test(value)) return false;
  const isMixed = /[a-z]/i.test(value) && /\d/.test(value) && /[!@#$%&*]/.test(value);
  return isMixed || /(secret|password|token)(?![a-z])/i.test(value) || /([a-z]\d+(?=[a-z]).*?){3}/i.test(value);
}

/** Such as `ABCD-1234-EFGH-5678`. Names that contain a year are excluded. */
function looksLikeSerial(value: string): boolean {
  const numbers = /^[\w-]{16,128}$/.test(value) && /[a-z]/i.test(value) ? (value.match(/\d{3,}/g) ?? []) : [];
  return numbers.length >= 2 && !numbers.some((number) => /^20[1-3]\d/.test(number));
}

/** Such as `created_at` or `PROJ-123`. */
function isIdentifier(value: string): boolean {
  return /^([a-z]+([_./-][a-z]+)+|[A-Z]+-\d+)$/.test(value) && !/secret|passw|token|key|^sk-/.test(value);
}

function isPublic(value: string): boolean {
  const texts = [value, decodeBase64(value) ?? ''];
  return PUBLIC_VALUES.some((pattern) => texts.some((text) => pattern.test(text)));
}

/** Returns undefined unless the value is base64-encoded text. */
function decodeBase64(value: string): string | undefined {
  if (!/^[A-Za-z\d+/\n]{8,}={0,2}$/.test(value)) return undefined;
  const bytes = Buffer.from(value, 'base64');
  return isUtf8(bytes) ? bytes.toString().trim() : undefined;
}

/** Base64 and passwords can start with a slash too. */
function isPath(value: string, kind: NameKind): boolean {
  if (kind === 'password' && value.lastIndexOf('/') === 0) return existsSync(value);
  return /^\/[\w./-]*$/.test(value) && (!looksGenerated(value) || existsSync(value));
}

function unquote(text: string): string {
  if (!/^["']/.test(text)) return text;
  return (tryParseJson(text) as string | undefined) ?? text.slice(1, -1);
}

function findOtherPasswords(text: string): string[] {
  const passwords = OTHER_PASSWORDS.flatMap((pattern) => [...text.matchAll(pattern)]).map(([, found = '']) => found);
  return passwords.filter((password) => !DEFAULT_PASSWORD.test(password));
}

function findUrlPasswords(text: string): string[] {
  return URL_LOGINS.flatMap((login) => [...text.matchAll(login)]).flatMap(([, user = '', password]) => {
    // A token often takes the place of the user name.
    const inUser =
      user.length >= 16 && (password === undefined ? !isIdentifier(user) : looksGenerated(user)) ? [user] : [];
    if (password === undefined) return inUser;
    // The password is a common word, so mask it only together with its user name.
    if (password.length < MIN_PASSWORD_CHARS || password === user || DEFAULT_PASSWORD.test(password)) {
      return [...inUser, `${user}:${password}@`];
    }
    const decoded = new URLSearchParams(`v=${password.replaceAll(/[+&]/g, encodeURIComponent)}`).get('v') ?? password;
    return [...inUser, password, decoded];
  });
}
