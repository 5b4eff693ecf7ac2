// Installs the dependencies unless they already match the lock file, so that `npm start` and `npm test` work on a fresh clone.
import { execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const packagesIn = (file) => (existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')).packages : {});
const installed = packagesIn('node_modules/.package-lock.json');
const missing = Object.entries(packagesIn('package-lock.json')).some(
  ([name, { version, optional }]) => name !== '' && !optional && installed[name]?.version !== version,
);
if (missing) execSync('npm ci', { stdio: 'inherit' });
