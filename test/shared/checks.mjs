// Runs the shared conformance and acceptance checks. A threshold here only ever rises.
// Usage: node test/shared/checks.mjs SHARED_FOLDER
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { scratchFolder, startLab, startServer, urlOf } from '../support/servers.mjs';
import { certificateIn, tlsTunnel } from '../support/tls.mjs';
import { checkCatalogSurface } from './catalog-surface.mjs';

const MIN_PERCENT = { sqllogictest: 100, regress: 99.6 };

async function run(script, ...args) {
  const child = spawn(process.execPath, [path.join(process.argv[2], script), ...args]);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const [code] = await once(child, 'close');
  const lines = output.trim().split('\n');
  const shown = code === 0 ? lines.slice(-3) : lines.filter((line) => !line.startsWith('ok '));
  console.log(`${script} ${args.at(-1).replace(/:\/\/.*@/, '://')}\n  ${shown.join('\n  ')}`);
  if (code !== 0) process.exitCode = 1;
}

const conformance = ({ url }, suite) =>
  run('conformance/run.mjs', '--url', url, '--failures', '0', '--min', `${MIN_PERCENT[suite]}`, suite);

async function on(start, checks) {
  const server = await start();
  try {
    await checks(server);
  } finally {
    await server.remove();
  }
}

// It keeps one core busy for as long as the rest take on the other.
const longest = on(startServer, (server) => conformance(server, 'sqllogictest'));
await on(startServer, async (server) => {
  await run('acceptance/protocol.mjs', server.url);
  await checkCatalogSurface(process.argv[2], server);
  await run('acceptance/isolation.mjs', server.url);
  await conformance(server, 'regress');
});
const folder = scratchFolder();
const { cert, args } = certificateIn(folder);
await on(
  () => startServer({ args }),
  async ({ url, port }) => {
    await run('acceptance/protocol.mjs', url);
    await run('acceptance/protocol.mjs', urlOf(await tlsTunnel(port, cert)));
  },
);
fs.rmSync(folder, { recursive: true });
await on(startLab, ({ nodes }) =>
  run(
    'acceptance/isolation.mjs',
    ...nodes.map(({ port }) => urlOf(port)),
    '--table-suffix',
    "WITH (distribution = 'hash(id)', fragments = 6)",
  ),
);
await longest;
