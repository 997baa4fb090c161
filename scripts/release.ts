// Builds all of a release's files except the image, and publishes nothing: npx tsx scripts/release.ts TAG
// IMAGE_REPOSITORY FOLDER
import { join, resolve } from 'node:path';
import { writeAssets } from './release/assets.ts';
import { findVersionMismatches } from './release/versions.ts';

const root = join(import.meta.dirname, '..');
const [tag, image, folder] = process.argv.slice(2);

if (tag === undefined || image === undefined || folder === undefined) {
  console.error('Usage: npx tsx scripts/release.ts v1.2.3 registry.example.com/you/skillwave FOLDER');
  process.exit(2);
}
const faults = findVersionMismatches(root, tag);
if (faults.length > 0) {
  console.error(faults.join('\n'));
  process.exit(1);
}
console.log(writeAssets(root, { version: tag.slice(1), image }, resolve(folder)).join('\n'));
