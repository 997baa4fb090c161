// An oxlint plugin with the layout's import rules. It is JavaScript because oxlint loads it with plain Node 20.
import { dirname, join, relative } from 'node:path';

/** The other top-level folders that each may import. */
const ALLOWED = {
  core: [],
  proto: ['core'],
  kube: [],
  engine: ['core', 'proto'],
  worker: ['core', 'proto'],
  controller: ['core', 'proto', 'engine', 'kube'],
  client: ['core', 'proto', 'engine', 'kube', 'worker'],
  server: ['core', 'proto', 'engine', 'kube', 'worker', 'client', 'controller'],
  cli: ['core', 'proto', 'engine', 'kube', 'worker', 'client', 'controller', 'server'],
};

const topFolder = (path) => path.split('/')[0];

/** Calls `check` with the importing and the imported file, for each import of a source file, types included. */
function onImports(context, check) {
  const from = relative(context.cwd, context.filename);
  const visit = ({ source }) => {
    if (!/^\..*\.tsx?$/.test(source?.value)) return;
    const message = check(from, join(dirname(from), source.value));
    if (message) context.report({ node: source, message });
  };
  return {
    ImportDeclaration: visit,
    ImportExpression: visit,
    TSImportType: visit,
    ExportNamedDeclaration: visit,
    ExportAllDeclaration: visit,
  };
}

function checkLayers(from, to) {
  const [part, imported] = [topFolder(from), topFolder(to)];
  const allowed = ALLOWED[part];
  if (!allowed || part === imported || allowed.includes(imported)) return undefined;
  return `${part}/ may not import ${imported}/. It may import: ${allowed.join(', ') || 'no other part'}.`;
}

/** The folders that each folder imports, in the files linted so far. The import that closes a cycle is the one reported. */
const folderImports = new Map();

function findPath(from, to, seen = new Set()) {
  if (from === to) return [to];
  if (seen.has(from)) return undefined;
  seen.add(from);
  for (const next of folderImports.get(from) ?? []) {
    const rest = findPath(next, to, seen);
    if (rest) return [from, ...rest];
  }
  return undefined;
}

function checkFolderCycle(fromFile, toFile) {
  const [from, to] = [dirname(fromFile), dirname(toFile)];
  if (from === to) return undefined;
  const back = findPath(to, from);
  if (back) return `These folders import each other: ${[from, ...back].join(' -> ')}. Move what they share below both.`;
  folderImports.set(from, (folderImports.get(from) ?? new Set()).add(to));
  return undefined;
}

/** The file that exports each name, in the files linted so far. */
const exporters = new Map();

function onExports(context) {
  const file = relative(context.cwd, context.filename);
  return {
    ExportNamedDeclaration({ declaration }) {
      for (const { id } of declaration?.declarations ?? (declaration ? [declaration] : [])) {
        if (!id.name) continue;
        const other = exporters.get(id.name) ?? file;
        exporters.set(id.name, other);
        if (other === file) continue;
        context.report({ node: id, message: `${other} also exports "${id.name}". Give each a name of its own.` });
      }
    },
  };
}

export default {
  meta: { name: 'skillwave' },
  rules: {
    layers: { create: (context) => onImports(context, checkLayers) },
    'no-folder-cycle': { create: (context) => onImports(context, checkFolderCycle) },
    'unique-exports': { create: onExports },
  },
};
