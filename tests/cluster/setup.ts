export { install as setup } from './harness/release.ts';
