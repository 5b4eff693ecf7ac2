// What only real processes and sockets can show. `npm run soak` does the same at length.
import { expect, test } from 'vitest';
import { bankOnKilledLab, bankOnKilledServer } from './support/kills.mjs';
import { eventually, startServer } from './support/servers.mjs';

test('the bank survives SIGKILL of a single node', async () => {
  expect((await bankOnKilledServer(3)).audits).toBeGreaterThan(0);
});

test('the bank survives SIGKILL of any node of three', async () => {
  expect((await bankOnKilledLab(3, 'fragments = 6')).audits).toBeGreaterThan(0);
});

test('a session that idles in a transaction is ended, and its locks are freed', async () => {
  const server = await startServer();
  try {
    const [idler, other] = [await server.connect(), await server.connect()];
    const errors = [];
    idler.on('error', ({ code }) => errors.push(code));
    await other.query('CREATE TABLE t (id int PRIMARY KEY)');
    await idler.query('SET idle_in_transaction_session_timeout = 50; BEGIN; INSERT INTO t VALUES (1)');
    await other.query('INSERT INTO t VALUES (1)');
    await eventually(() => errors.includes('25P03'));
  } finally {
    await server.remove();
  }
});
