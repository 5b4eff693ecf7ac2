// Runs the shared conformance and acceptance checks. A threshold here only ever rises.
// Usage: node test/shared/checks.mjs SHARED_FOLDER
import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { startServer } from '../support/servers.mjs';

const run = (script, ...args) =>
  execFileSync(process.execPath, [path.join(process.argv[2], script), ...args], { stdio: 'inherit' });
const conformance = ({ url }, min, ...suites) => run('conformance/run.mjs', '--url', url, '--min', `${min}`, ...suites);

const server = await startServer();
try {
  conformance(server, 100, ...[1, 2, 3, 4, 5].map((n) => `sqllogictest/select${n}`));
} finally {
  await server.remove();
}
