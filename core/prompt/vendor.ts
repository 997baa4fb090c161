/** A program or its npm package: `codex`, `/usr/bin/claude`, `@google/gemini-cli@1.2`. */
const PROGRAM = /(?:^|\/)(claude|codex|gemini|qwen)(?:-code|-cli)?(?:\.[cm]?js|\.exe)?(?:@[^/]*)?$/;

/** Whose coding agent a command line starts: the first that it names, other than in a variable or as a model. */
export function vendorOf(command: string): string | undefined {
  const words = command.split(/[\s"';&|()]+/);
  const programs = words.filter(
    (word, at) => !word.includes('=') && !/^(-m|--model|--provider|cd)$/.test(words[at - 1] ?? ''),
  );
  return programs.map((word) => PROGRAM.exec(word)?.[1]).find(Boolean);
}
