// Clients append tokens to cells and read them back. What each saw, and when, is then checked against what any
// single, never-failing database could have answered.
import assert from 'node:assert/strict';

const CELLS = 6;
const EXPECTED = /^(40|08|57P|58000|72000)/;

/**
 * A write is `{ token, cells, end, outcome }`, a read is `{ start, end, seen }` with tokens by cell, and `final` is a
 * read of every cell once all is quiet. Gives a sentence for each fault found.
 */
export function checkHistory({ writes, reads, final, drawn = [] }) {
  const faults = [];
  const byToken = new Map(writes.map((write) => [write.token, write]));
  for (const { token, cells, outcome } of writes) {
    const counts = cells.map((cell) => final[cell].filter((other) => other === token).length);
    if (outcome === 'committed' && counts.includes(0)) faults.push(`lost write: ${token} was acknowledged`);
    if (outcome === 'aborted' && counts.some(Boolean)) faults.push(`phantom write: ${token} was refused`);
    if (counts.some((count) => count > 1)) faults.push(`doubled write: ${token}`);
  }
  for (const read of [...reads, { start: Infinity, end: Infinity, seen: final }]) {
    const { start, seen } = read;
    for (const [cell, tokens] of Object.entries(seen)) {
      if (tokens.some((token, i) => final[cell][i] !== token))
        faults.push(`lost write: a read at ${start} saw what cell ${cell} no longer holds`);
      for (const { token, cells, end, outcome } of writes) {
        if (outcome === 'committed' && end < start && cells.includes(Number(cell)) && !tokens.includes(token))
          faults.push(`stale read: at ${start}, cell ${cell} lacked ${token}, acknowledged at ${end}`);
      }
      if (reads.some((earlier) => earlier.end < start && earlier.seen[cell]?.length > tokens.length))
        faults.push(`stale read: at ${start}, cell ${cell} went back in time`);
      for (const token of tokens) {
        if (byToken.get(token).cells.some((other) => seen[other]?.includes(token) === false))
          faults.push(`torn snapshot: a read at ${start} saw part of ${token}`);
      }
    }
  }
  if (new Set(drawn).size < drawn.length) faults.push('a sequence gave a value twice');
  return faults;
}

export class History {
  writes = [];
  reads = [];
  drawn = [];
  #running = true;
  #clients = [];

  constructor(cluster) {
    this.cluster = cluster;
  }

  get commits() {
    return this.writes.filter(({ outcome }) => outcome === 'committed');
  }

  async create(storage) {
    await (await this.cluster.connect()).rows(`
      CREATE SEQUENCE ticket;
      CREATE TABLE cell (id int PRIMARY KEY, tokens text) WITH (${storage});
      INSERT INTO cell SELECT id, '' FROM generate_series(0, ${CELLS - 1}) id`);
  }

  start(pauseMs = 60) {
    // One pair on each node, so that a node that is cut off still has clients.
    for (const name of this.cluster.names) {
      this.#clients.push(this.#repeat(name, pauseMs, (client) => this.write(client)));
      this.#clients.push(this.#repeat(name, pauseMs, (client) => this.#read(client)));
    }
    for (const client of this.#clients) client.catch(() => {});
  }

  /** Once the cluster has healed. */
  async check() {
    this.#running = false;
    await Promise.all(this.#clients);
    const final = await this.cluster.eventually((client) => this.#select(client, 'true'));
    assert.deepEqual(checkHistory({ ...this, final }).slice(0, 5), []);
  }

  async #repeat(name, pauseMs, step) {
    const { cluster } = this;
    while (this.#running) {
      let client;
      try {
        client = await cluster.connect(name);
        await step(client);
      } catch (error) {
        if (!EXPECTED.test(error.code)) throw error;
      }
      await client?.end();
      await cluster.sleep(cluster.random.between(0, 2 * pauseMs));
    }
  }

  #someCells() {
    const { random } = this.cluster;
    return [...new Set([random.below(CELLS), random.below(CELLS)])].sort().slice(0, 1 + random.below(2));
  }

  async write(client, cells = this.#someCells(), beforeCommit = () => {}) {
    const { random, scheduler } = this.cluster;
    const write = { token: this.writes.length, cells, outcome: 'aborted' };
    this.writes.push(write);
    if (random.chance(0.2)) this.drawn.push(await client.value("SELECT nextval('ticket')"));
    await client.rows('BEGIN');
    for (const cell of cells)
      await client.rows(`UPDATE cell SET tokens = tokens || ' ${write.token}' WHERE id = ${cell}`);
    write.outcome = 'unknown';
    beforeCommit();
    await client.rows('COMMIT').catch((error) => {
      if (!error.code.startsWith('08')) write.outcome = 'aborted';
      throw error;
    });
    Object.assign(write, { outcome: 'committed', end: scheduler.now });
  }

  async #read(client) {
    const { random, scheduler } = this.cluster;
    const start = scheduler.now;
    const cell = random.chance(0.5) ? undefined : random.below(CELLS);
    const seen = await this.#select(client, cell === undefined ? 'true' : `id = ${cell}`);
    assert.equal(Object.keys(seen).length, cell === undefined ? CELLS : 1, 'a read was short of rows');
    this.reads.push({ start, end: scheduler.now, seen });
  }

  async #select(client, condition) {
    const rows = await client.rows(`SELECT id, tokens FROM cell WHERE ${condition}`);
    return Object.fromEntries(rows.map(([id, tokens]) => [id, tokens.split(' ').slice(1).map(Number)]));
  }
}
