import type { VNode } from 'preact';
import type { Loaded as Piece } from '../../../../core/run/transcript.ts';
import type { StepDetail, StepNode, StepPrompt } from '../../api.ts';
import { count, number } from '../format.ts';
import { useGet } from '../load.ts';
import { Meter } from '../parts/controls.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { Text } from '../parts/text.tsx';
import { href } from '../route.ts';

export function PromptPane({ path, step }: { path: string; step: StepNode }): VNode {
  const loading = useGet<StepPrompt>(`${path}/prompt`, { on: step });
  return (
    <Loaded from={loading}>
      {({ prompt, loaded, expired }) => (
        <>
          {prompt && (
            <p class="aside">
              {count(prompt.chars, 'character')}, about {count(prompt.tokens, 'token')}
              {prompt.complexity && `, for a ${prompt.complexity} task`}
            </p>
          )}
          {loaded.length > 0 && <Shares loaded={loaded} whole={prompt?.chars} />}
          {expired && <Empty title="The text has expired">What it loaded is kept.</Empty>}
          {!prompt && !expired && <Task path={path} />}
          {(['system', 'user'] as const).map(
            (part) =>
              prompt?.[part] && (
                <>
                  <h3>{part === 'system' ? 'System prompt' : 'User message'}</h3>
                  <Text text={prompt[part]} />
                </>
              ),
          )}
        </>
      )}
    </Loaded>
  );
}

/** Each skill's share of the prompt's characters, with each of its files and why that was loaded. */
function Shares({ loaded, whole }: { loaded: Piece[]; whole?: number }): VNode {
  const sizeOf = (pieces: Piece[]): number => pieces.reduce((sum, { chars }) => sum + chars, 0);
  const share = (chars: number): VNode => (
    <>
      <Meter part={chars} whole={whole ?? sizeOf(loaded)} />
      <span class="figure">{whole ? `${Math.round((100 * chars) / whole)}%` : number(chars)}</span>
    </>
  );
  return (
    <ul class="shares" aria-label="Shares of the prompt">
      {[...new Set(loaded.map(({ skill }) => skill))].map((id) => {
        const pieces = loaded.filter(({ skill }) => skill === id);
        return (
          <li>
            <a href={href(['skills', id])}>{id}</a>
            {share(sizeOf(pieces))}
            {pieces.map(({ path = 'body', state, chars, why }) => (
              <small>
                <code>{path}</code> {state}, {count(chars, 'character')}: {why}
              </small>
            ))}
          </li>
        );
      })}
      {whole !== undefined && (
        <li>
          <span>Task and the rest</span>
          {share(Math.max(0, whole - sizeOf(loaded)))}
        </li>
      )}
    </ul>
  );
}

/** What a step without a prompt is to do. */
function Task({ path }: { path: string }): VNode {
  const loading = useGet<StepDetail>(path);
  return (
    <Loaded from={loading}>
      {({ work }) => {
        const text = work.kind === 'script' ? work.run : work.kind === 'agent' && work.description;
        if (!text) return <Empty title="No prompt">No model has been asked in this step.</Empty>;
        return (
          <>
            <h3>{work.kind === 'script' ? 'Script' : 'Task, from which its worker will make the prompt'}</h3>
            <Text text={text} />
          </>
        );
      }}
    </Loaded>
  );
}
