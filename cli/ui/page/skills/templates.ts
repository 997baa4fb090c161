export const TEMPLATES: Record<string, { description: string; body: string }> = {
  Procedure: {
    description: 'Says what this does, and when to use it. The router and the planner choose by these words.',
    body: '## Steps\n\n1. Find out what is asked for.\n2. Do the work.\n3. Check the result.\n\n## Done when\n\n- The result is checked.\n',
  },
  'Review checklist': {
    description: 'Reviews a kind of work against a checklist. Use it when such work must be judged.',
    body: '## Check\n\n- Is it correct?\n- Is anything missing?\n\n## Report\n\nGive a verdict, then the findings in order of harm, each with where it is and how to mend it.\n',
  },
  'House rules': {
    description: 'Holds the conventions for a kind of work. Use it whenever such work is written or changed.',
    body: '## Always\n\n- A rule, and the reason for it.\n\n## Never\n\n- A rule, and what to do instead.\n',
  },
};

/** A JSON string is YAML too, and keeps a name such as `007` from being read as a number. */
export function skillFile(name: string, { description, body }: { description: string; body: string }): string {
  const scalar = (text: string): string =>
    /^[a-z][\w ,.-]*$/i.test(text) && !/^(true|false|null)$/i.test(text) ? text : JSON.stringify(text);
  return `---\nname: ${scalar(name)}\ndescription: ${scalar(description)}\n---\n\n${body}`;
}

/** The text with its `name:` line changed. */
export const renamed = (text: string, name: string): string =>
  text.replace(/^name:.*$/m, () => skillFile(name, { description: '', body: '' }).split('\n')[1] ?? '');
