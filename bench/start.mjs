// From starting a process on an empty folder to its first answer.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { scratchFolder, startServer } from '../test/support/servers.mjs';
import { alternate, median, report, timed } from './measure.mjs';

async function skerry() {
  let server;
  const ms = await timed(async () => {
    server = await startServer({ sourceMaps: false });
    await (await server.connect()).query('SELECT 1');
  });
  await server.remove();
  return ms;
}

async function pglite() {
  const folder = scratchFolder();
  const script =
    "await new (await import('@electric-sql/pglite')).PGlite(process.argv[1]).query('SELECT 1'); process.exit()";
  const ms = await timed(() => execFileSync(process.execPath, ['--input-type=module', '-e', script, folder]));
  fs.rmSync(folder, { recursive: true });
  return ms;
}

report('start to first answer', 'ms', (await alternate([skerry, pglite], 3, (start) => start())).map(median), 'PGlite');
