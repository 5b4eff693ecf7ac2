// Files that the server's user may read but not write, as in a backup or on a read-only mount.
import fs from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFolder, startServer } from './support/servers.mjs';
import { lite, talkTo } from './support/sources.mjs';

/** Permissions do not bind root, so root starts the server as `nobody`. */
const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : undefined;

test.each(['delete', 'wal'])('a read-only file in %s mode, in a read-only folder, is read unchanged', async (mode) => {
  const [folder, data] = [scratchFolder(), scratchFolder()];
  const file = path.join(folder, 'backup.db');
  lite(file, `PRAGMA journal_mode = ${mode}; CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1), (2)`);
  const before = fs.readFileSync(file);
  fs.chmodSync(file, 0o444);
  fs.chmodSync(folder, 0o555);
  onTestFinished(() => {
    fs.chmodSync(folder, 0o700);
    fs.rmSync(folder, { recursive: true });
  });
  if (user) fs.chownSync(data, user.uid, user.gid);
  const server = await startServer({ data, user });
  onTestFinished(server.remove);

  const db = await talkTo(server);
  await db.attach('backup', file);
  expect(await db.bothWays('SELECT sum(n) FROM backup.t')).toEqual(['3']);
  expect(fs.readdirSync(folder)).toEqual(['backup.db']);
  expect(fs.readFileSync(file).equals(before)).toBe(true);
});
