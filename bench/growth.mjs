// How fast data changes place on a three-node lab, and the longest that a commit waits meanwhile.
import { connect, startLab } from '../test/support/servers.mjs';
import { timed } from './measure.mjs';

const { ROWS = 400_000 } = process.env;
const lab = await startLab();
try {
  const [client, writer] = await Promise.all(lab.nodes.slice(0, 2).map(({ port }) => connect(port)));
  await client.query(`CREATE TABLE t (id int PRIMARY KEY, v int, note text) WITH (split_rows = 0);
    INSERT INTO t SELECT n, 0, 'row ' || n FROM generate_series(1, ${ROWS}) n`);
  const steps = {
    'move the one fragment': "CALL skerry.move_fragment('t', 0, 'n2')",
    'split it into four': `ALTER TABLE t SET (split_rows = ${Math.ceil(ROWS / 3)}); COMMIT; CALL skerry.await_placement()`,
    'drain a node': "CALL skerry.drain('n3')",
    'check the table': "SELECT * FROM skerry.check_table('t')",
  };
  for (const [name, sql] of Object.entries(steps)) {
    let [running, longest] = [true, 0];
    const writing = (async () => {
      while (running) {
        const update = `UPDATE t SET v = v + 1 WHERE id = ${1 + Math.floor(Math.random() * ROWS)}`;
        longest = Math.max(longest, await timed(() => writer.query(update)));
      }
    })();
    const ms = await timed(() => client.query(sql));
    running = false;
    await writing;
    console.log(`${name.padEnd(24)} ${(ms / 1000).toFixed(1)} s, longest commit ${Math.round(longest)} ms`);
  }
} finally {
  await lab.remove();
}
