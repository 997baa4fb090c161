import type { Findings } from './findings.ts';
import type { Template } from './inputs.ts';
import type { WorkflowSpec } from './manifest.ts';
import { barePlaceholdersIn, inputVariable, isOfItem, isStandIn } from './placeholders.ts';

/** Inputs are never filled in these, since a value would then be code. */
function scriptsOf({ defaults = {}, steps = [] }: WorkflowSpec): Template[] {
  const owners = [
    { fields: defaults, at: ['defaults'], owner: 'spec.defaults' },
    ...steps.map((step, index) => ({ fields: step, at: ['steps', index], owner: `step "${step.id}"` })),
  ];
  return owners.flatMap(({ fields, at, owner }) =>
    (['run', 'verify'] as const).flatMap((key) =>
      fields[key]
        ? { field: [...at, key], owner, text: fields[key], inFan: (fields.forEach ?? defaults.forEach) !== undefined }
        : [],
    ),
  );
}

/** Whether some script can be seen to read the input: by its variable, or from the file that holds them all. */
export function isReadByScript(spec: WorkflowSpec, name: string): boolean {
  const wanted = new Set([inputVariable(name), 'SKILLWAVE_CONTEXT']);
  return scriptsOf(spec).some(({ text }) => text.split(/\W+/).some((word) => wanted.has(word)));
}

/** Reports inputs that a script could not tell apart, and scripts that ask for an input in a way that gives none. */
export function checkScriptInputs(spec: WorkflowSpec, findings: Findings): void {
  const byVariable = new Map<string, string>();
  const standIns = new Set<string>();
  for (const [name, value] of Object.entries(spec.inputs ?? {})) {
    const variable = inputVariable(name);
    const other = byVariable.get(variable);
    if (isStandIn(name, value)) standIns.add(variable);
    else if (other === undefined) byVariable.set(variable, name);
    else
      findings.error(
        ['inputs', name],
        `the inputs "${other}" and "${name}" are both $${variable} to a script. Rename one.`,
        'key',
      );
  }
  for (const { field, owner, text, inFan } of scriptsOf(spec)) {
    if (inFan && barePlaceholdersIn(text).some(isOfItem)) {
      const mend = 'Read the field item of the JSON file $SKILLWAVE_CONTEXT.';
      findings.warn(field, `${owner} has {item} in a script, where it is not filled. ${mend}`);
    }
    for (const name of barePlaceholdersIn(text).filter((one) => byVariable.get(inputVariable(one)) === one)) {
      findings.warn(
        field,
        `${owner} has {${name}} in a script, where inputs are not filled. Write "$${inputVariable(name)}".`,
      );
    }
    const assigned = new Set(text.match(/\bINPUT_\w+(?=:?[-=])/g));
    for (const variable of text.match(/(?<=\$\{?)INPUT_\w+/g) ?? []) {
      if (byVariable.has(variable) || standIns.has(variable) || assigned.has(variable)) continue;
      const mend = findings.suggest(variable, byVariable.keys()) || ' Give it with --input, or under spec.inputs.';
      findings.warn(field, `${owner} reads $${variable}, which no input sets.${mend}`);
    }
  }
}
