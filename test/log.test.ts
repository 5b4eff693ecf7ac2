// A log tells a write that was torn from damage to what had been synced.
import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { startServer } from './support/servers.mjs';

test('damage among acknowledged commits stops the start, until the file is cut there', async () => {
  let server = await startServer();
  const { data } = server;
  const client = await server.connect();
  await client.query('CREATE TABLE t (s text)');
  for (const word of ['first', 'second', 'third']) await client.query(`INSERT INTO t VALUES ('${word} commit')`);
  await server.kill();
  const file = fs
    .readdirSync(data, { recursive: true })
    .map((name) => path.join(data, name))
    .find((name) => name.endsWith('.log') && fs.readFileSync(name).includes('second commit'));
  const bytes = fs.readFileSync(file);
  bytes[bytes.indexOf('second commit')] ^= 1;
  fs.writeFileSync(file, bytes);

  let logged = '';
  await expect(startServer({ data, onLog: (line) => (logged += line) })).rejects.toThrow('ended with 1');
  await expect.poll(() => logged).toMatch(/is damaged: .* from byte \d+/);
  expect(fs.readFileSync(file).equals(bytes)).toBe(true);

  fs.truncateSync(file, Number(/from byte (\d+)/.exec(logged)[1]));
  server = await startServer({ data });
  expect(await (await server.connect()).rows('TABLE t')).toEqual([['first commit']]);
  await server.remove();
});
