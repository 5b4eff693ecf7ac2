// Transfers between accounts, with audits of the total beside them. It runs on real and simulated clusters alike.
import assert from 'node:assert/strict';

const OPENING_BALANCE = 1000;
/** Errors that say the transaction did not commit. After any other, it may have. */
const ABORTED = /^(40|55P03)/;
/** All that a fault may cause: a retry, a lost connection, a shutdown, a full disk, or data out of reach. */
const EXPECTED = /^(40|55P03|08|57P|53100|58|72000|E[A-Z]+$)/;

export class Bank {
  acknowledged = new Set();
  audits = 0;
  /** How often each SQLSTATE was seen. */
  errors = {};
  #refused = new Set();
  #transfers = 0;
  #running = false;
  #workers = [];
  #faults = [];

  /** `connect` gives a client of any node, and `random` a number from 0 up to 1. */
  constructor({ connect, sleep, random = Math.random, accounts = 20, isolation = 'read committed', pauseMs = 0 }) {
    Object.assign(this, { connect, sleep, random, accounts, isolation, pauseMs });
  }

  /** Each transfer and audit runs through this, so that a test can time them. */
  around = (work) => work();

  /** `options` are storage options, such as `fragments = 6`. */
  async create(options) {
    const client = await this.connect();
    const suffix = options ? `WITH (${options})` : '';
    await client.rows(`
      CREATE TABLE account (id int PRIMARY KEY, balance bigint NOT NULL) ${suffix};
      CREATE TABLE transfer (id int PRIMARY KEY, source int, target int, amount int) ${suffix};
      INSERT INTO account SELECT id, ${OPENING_BALANCE} FROM generate_series(0, ${this.accounts - 1}) id`);
    await client.end();
  }

  start({ writers = 4, auditors = 1 } = {}) {
    this.#running = true;
    for (let i = 0; i < writers; i++) this.#workers.push(this.#repeat((client) => this.#transfer(client)));
    for (let i = 0; i < auditors; i++) this.#workers.push(this.#repeat((client) => this.#audit(client)));
  }

  async stop() {
    this.#running = false;
    await Promise.all(this.#workers.splice(0));
  }

  /** Once the cluster has healed: nothing acknowledged is lost, nothing refused is there, and no transfer is torn. */
  async verify() {
    if (this.#faults.length > 0) throw this.#faults[0];
    const [accounts, transfers] = await this.#readEverything();
    const ids = new Set(transfers.map(([id]) => id));
    assert.deepEqual(
      [...this.acknowledged].filter((id) => !ids.has(id)),
      [],
      'acknowledged transfers were lost',
    );
    assert.deepEqual(
      [...this.#refused].filter((id) => ids.has(id)),
      [],
      'refused transfers committed',
    );
    const expected = Array.from({ length: this.accounts }, (_, id) => [id, OPENING_BALANCE]);
    for (const [, source, target, amount] of transfers) {
      expected[source][1] -= amount;
      expected[target][1] += amount;
    }
    assert.deepEqual(accounts, expected, 'the balances do not match the transfers');
  }

  async #readEverything() {
    for (let attempt = 0; ; attempt++) {
      let client;
      try {
        client = await this.connect();
        await client.rows('BEGIN ISOLATION LEVEL REPEATABLE READ');
        const read = async (table) =>
          (await client.rows(`SELECT * FROM ${table} ORDER BY id`)).map((row) => row.map(Number));
        return [await read('account'), await read('transfer')];
      } catch (error) {
        if (attempt === 300 || !isExpected(error)) throw error;
        await this.sleep(100);
      } finally {
        await client?.end();
      }
    }
  }

  async #repeat(step) {
    let client;
    while (this.#running) {
      try {
        client ??= await this.connect();
        await this.around(() => step(client));
        if (this.pauseMs > 0) await this.sleep(this.random() * 2 * this.pauseMs);
      } catch (error) {
        if (!isExpected(error)) this.#faults.push(error);
        this.errors[error.code] = (this.errors[error.code] ?? 0) + 1;
        if (!ABORTED.test(error.code) || !(await client?.rows('ROLLBACK').catch(() => {}))) {
          await client?.end();
          client = undefined;
        }
        await this.sleep(this.random() * 100);
      }
    }
    await client?.end();
  }

  async #transfer(client) {
    const below = (limit) => Math.floor(this.random() * limit);
    const [id, source, target, amount] = [++this.#transfers, below(this.accounts), below(this.accounts), 1 + below(50)];
    this.#refused.add(id);
    await client.rows(`BEGIN ISOLATION LEVEL ${this.isolation}`);
    // In order of id, so that no time is spent on deadlocks.
    for (const [account, change] of [
      [source, -amount],
      [target, amount],
    ].sort(([a], [b]) => a - b))
      await client.rows(`UPDATE account SET balance = balance + ${change} WHERE id = ${account}`);
    await client.rows(`INSERT INTO transfer VALUES (${id}, ${source}, ${target}, ${amount})`);
    try {
      await client.rows('COMMIT');
    } catch (error) {
      if (!ABORTED.test(error.code)) this.#refused.delete(id);
      throw error;
    }
    this.#refused.delete(id);
    this.acknowledged.add(id);
  }

  async #audit(client) {
    const known = this.acknowledged.size;
    const totals = 'SELECT sum(balance), count(*), (SELECT count(*) FROM transfer) FROM account';
    const [total, accounts, transfers] = (await client.rows(totals))[0].map(Number);
    assert.deepEqual([total, accounts], [this.accounts * OPENING_BALANCE, this.accounts], 'an audit saw a wrong total');
    assert.ok(transfers >= known, 'an audit missed a transfer that had been acknowledged');
    this.audits++;
  }
}

/** The driver gives no code for a connection that ended. */
const isExpected = ({ code, message }) =>
  code === undefined ? /connection/i.test(message) : code !== 'ERR_ASSERTION' && EXPECTED.test(code);
