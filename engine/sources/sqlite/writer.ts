import { must } from '../../../catalog/errors.ts';
import type { Server } from '../../../catalog/schema/foreign.ts';
import type { WriteRequest } from '../../../storage/sources/query.ts';
import type { Lease } from '../../../storage/sources/sqlite/workers.ts';
import type { Statement } from '../../session/statement.ts';
import { locationsOf, lockTimeout } from '../servers.ts';
import type { Writer } from '../wrapper.ts';
import { leaseOn } from './site.ts';

/** A transaction on one file, which holds a worker and the file's write lock. */
export class FileWriter implements Writer {
  readonly worker: Lease;
  readonly begun: Promise<unknown>;

  constructor(statement: Statement, server: Server) {
    const { node, pattern: path } = must(locationsOf(server)[0]);
    this.worker = leaseOn(statement.node, node);
    this.begun = this.worker.call('begin', { path, timeoutMs: lockTimeout(statement), patient: true });
  }

  write = (request: WriteRequest) => this.worker.call('write', request);
  savepoint = (number: number) => this.worker.call('savepoint', number);
  rollBackTo = (savepoint: number) => this.worker.call('rollBackTo', savepoint);
  commit = () => this.worker.call('commit', null);
  release = () => this.worker.release();
}
