// Three badly designed schemas, each with a workload whose requests all come through n1. `cost` names the figure of
// `skerry.statement_statistics` that the design wastes.
export const badDesigns = (rows) => ({
  'a missing index': {
    cost: 'rows_read',
    schema: `CREATE TABLE ticket (id int PRIMARY KEY, owner int, opened date, title text) WITH (nodes = 'n1');
      INSERT INTO ticket SELECT n, n * 7 % ${rows / 4}, date '2026-01-01' + n % 365, md5(n::text) FROM generate_series(1, ${rows}) n`,
    statement: (i) =>
      i % 10 === 9
        ? `UPDATE ticket SET title = 'seen' WHERE id = ${i}`
        : `SELECT id, title FROM ticket WHERE owner = ${(i * 31) % (rows / 4)} ORDER BY opened`,
  },
  'a wrong distribution key': {
    cost: 'bytes_shipped',
    schema: `CREATE TABLE invoice (id int PRIMARY KEY, region int, note text) WITH (fragments = 3);
      CREATE TABLE line (id int PRIMARY KEY, invoice int, amount int) WITH (fragments = 3);
      INSERT INTO invoice SELECT n, n % 5, md5(n::text) FROM generate_series(1, ${rows / 2}) n;
      INSERT INTO line SELECT n, 1 + n * 7 % ${rows / 2}, n % 100 FROM generate_series(1, ${rows}) n`,
    statement: (i) =>
      i % 10 === 9
        ? `UPDATE line SET amount = amount WHERE id = ${i}`
        : `SELECT region, sum(amount) FROM invoice i JOIN line l ON l.invoice = i.id WHERE amount >= ${i % 7} GROUP BY 1 ORDER BY 1`,
  },
  'data far from its users': {
    cost: 'bytes_shipped',
    schema: `CREATE TABLE profile (id int PRIMARY KEY, visits int, about text);
      INSERT INTO profile SELECT n, 0, md5(n::text) FROM generate_series(1, ${rows}) n;
      CALL skerry.move_fragment('profile', 0, 'n3')`,
    statement: (i) =>
      `SELECT * FROM profile WHERE id BETWEEN ${(i * 31) % rows} AND ${((i * 31) % rows) + 20} ORDER BY id`,
  },
});

/** Gives the answers. */
export async function runWorkload(client, { statement }, calls) {
  const answers = [];
  for (let i = 0; i < calls; i++) answers.push(await client.rows(statement(i)));
  return answers;
}

/** Runs each statement of the advice as it stands, and gives their kinds. */
export async function followAdvice(client) {
  const advice = await client.rows('SELECT kind, statement FROM skerry.advice ORDER BY step');
  for (const [, statement] of advice) await client.rows(statement);
  return advice.map(([kind]) => kind);
}

export const totalOf = async (client, figure) =>
  Number(await client.value(`SELECT coalesce(sum(${figure}), 0) FROM skerry.statement_statistics`));
