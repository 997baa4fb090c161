import { truncate } from '../../core/input/text.ts';
import type { News } from './news.ts';

const DETAIL_LENGTH = 1500;

/** The body of a request to an incoming webhook of Slack. */
export interface SlackMessage {
  text: string;
  mrkdwn: false;
  unfurl_links: false;
  unfurl_media: false;
}

/** Slack reads these three as the marks of a mention or a link. Servers that copy its form also read a bare `@here`. */
function escaped(text: string): string {
  return text
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replaceAll(/@(?=(channel|here|everyone|all)\b)/gi, '@\u200b');
}

const quoted = (word: string): string =>
  /^[\w.,=/-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;

/** The detail is one quoted line, so that a model can't pass its own text off as a command to type. */
export function slackMessage(
  { namespace, name }: { namespace: string; name: string },
  { headline, cause, commands }: News,
): SlackMessage {
  const detail = cause && truncate(cause.message.replaceAll(/[\s\p{Cc}]+/gu, ' ').trim(), DETAIL_LENGTH);
  const lines = [
    `The run ${namespace}/${name} ${headline}.`,
    ...(cause ? [`${cause.reason}: “${detail}”`] : []),
    ...commands.map(([verb = '', ...rest]) =>
      ['skillwave', verb, name, ...rest, '-n', namespace].map(quoted).join(' '),
    ),
  ];
  return { text: escaped(lines.join('\n')).toWellFormed(), mrkdwn: false, unfurl_links: false, unfurl_media: false };
}
