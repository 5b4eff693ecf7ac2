// Faults on a lab of real processes, with the bank running.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Bank } from './bank.mjs';
import { connect, eventually, SKERRY } from './servers.mjs';

export const skerry = async (args, options) =>
  (await promisify(execFile)(process.execPath, [SKERRY, ...args], options)).stdout;

/** The lab's command that begins each, and the one that mends it. */
export const LAB_FAULTS = {
  kill: ['kill', 'start'],
  freeze: ['pause', 'resume'],
  cut: ['isolate', 'heal'],
  wipe: ['kill', 'start'],
};

export class Drill {
  constructor(lab, { storage = 'fragments = 6, copies = 2', pauseMs = 20 } = {}) {
    Object.assign(this, { lab, storage });
    const anyNode = () => connect(lab.nodes[Math.floor(Math.random() * lab.nodes.length)].port);
    this.bank = new Bank({ connect: anyNode, sleep, pauseMs });
  }

  command = (...args) => skerry(['lab', ...args, '--data', this.lab.data]);

  async start() {
    await this.bank.create(this.storage);
    await this.run(`CREATE TABLE probe (id int) WITH (${this.storage})`);
    this.bank.start({ writers: 3 });
  }

  /** Tries until it works, on any node but those to `avoid`. */
  run(sql, ...avoid) {
    const { port } = this.lab.nodes.findLast(({ name }) => !avoid.includes(name));
    return eventually(async () => {
      const client = await connect(port);
      return client.rows(sql).finally(() => client.end());
    }, 60_000);
  }

  /** The milliseconds until a transaction that writes to every store has committed. */
  async timeToCommit(...avoid) {
    const start = performance.now();
    await this.run('INSERT INTO probe SELECT generate_series(1, 100)', ...avoid);
    return performance.now() - start;
  }

  /** Strikes a node, and mends it once commits have resumed. Gives how long they took to. */
  async strike(fault, name) {
    const [begin, mend] = LAB_FAULTS[fault];
    await this.command(begin, name);
    const pauseMs = await this.timeToCommit(name);
    if (fault === 'wipe') fs.rmSync(path.join(this.lab.data, name), { recursive: true });
    await this.command(mend, name);
    await this.whole();
    return pauseMs;
  }

  /** Returns once every store has all its copies, and its first node as its primary. */
  whole() {
    const isSame = (a, b) => String(a?.split(',').sort()) === String(b?.split(',').sort());
    const isWhole = ([primary, inSync, wanted, ...parity]) =>
      wanted.split(',')[0] === primary && isSame(inSync, wanted) && isSame(...parity);
    const sql = 'SELECT primary_node, in_sync, wanted, parity_in_sync, parity_wanted FROM skerry.stores';
    return eventually(async () => (await this.run(sql)).every(isWhole), 60_000);
  }

  async verify() {
    await this.bank.stop();
    await this.bank.verify();
  }
}
