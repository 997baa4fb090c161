import MarkdownIt from 'markdown-it';
import { expect, it } from 'vitest';
import { createProgram } from '../../cli/program.ts';
import { customResources } from '../../core/api/crds/schemas.ts';
import { chartValuesSchema } from '../../scripts/chart-values.ts';
import { listCommands } from '../../scripts/reference/commands.ts';
import { listFields } from '../../scripts/reference/fields.ts';
import { escapeMarkdown, markdownTable } from '../../scripts/reference/markdown.ts';
import { fakeTerminal } from '../support/terminal.ts';

it.each([...customResources, { kind: 'the chart', schema: chartValuesSchema }])(
  'every field of $kind is described at its source',
  ({ schema }) => {
    const leaves = listFields(schema).filter(({ hasFields }) => !hasFields);
    expect(leaves).not.toEqual([]);
    expect(leaves.filter((field) => !field.schema.description).map(({ path }) => path)).toEqual([]);
  },
);

it('every command, argument and flag is described at its source', () => {
  const described = listCommands(createProgram(fakeTerminal(), () => {})).flatMap((command) => [
    { name: command.name(), description: command.description() },
    ...command.registeredArguments.map((each) => ({ name: each.name(), description: each.description })),
    ...command.options.filter(({ hidden }) => !hidden).map(({ flags, description }) => ({ name: flags, description })),
  ]);
  expect(described.map(({ name }) => name)).toEqual(expect.arrayContaining(['route', '--local']));
  expect(described.filter(({ description }) => !description)).toEqual([]);
});

it('a description reads in a table as it does in --help, but for its backticks', () => {
  const markdown = markdownTable(
    ['Meaning'],
    [[escapeMarkdown('a|b, *.md or *, <dir>, [x](y), _plan_ and\n`$A | *b*`')]],
  );
  expect(new MarkdownIt({ html: true }).render(markdown)).toContain(
    '<td>a|b, *.md or *, &lt;dir&gt;, [x](y), _plan_ and <code>$A | *b*</code></td>',
  );
});
