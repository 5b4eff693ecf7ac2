import { SqlError } from '../../../catalog/errors.ts';
import { BOOTSTRAP_ROLE } from '../../../catalog/schema/builtins.ts';
import { Settings } from '../../../catalog/settings.ts';
import { asSqlError } from '../../../engine/cluster/channel.ts';
import { FIRST_DATABASE } from '../../../engine/session/bootstrap.ts';
import { PlanCache } from '../../../engine/session/plan-cache.ts';
import { Session } from '../../../engine/session/session.ts';
import { collect, runTask } from '../../../storage/stream.ts';

function* simpleQuery(session, sql) {
  let rows = [];
  const statements = session.node.service(PlanCache).statementsOf(sql);
  session.endsAfterStatement = statements.length === 1;
  for (const executable of statements) {
    const result = yield* session.run(executable, []);
    try {
      const values = result.rows ? yield* collect(result.rows) : [];
      rows = values.map((row) =>
        result.columns.map(({ type }, i) => (row[i] === null ? null : type.format(row[i], session))),
      );
    } finally {
      result.close?.();
    }
  }
  if (session.block === 'implicit') yield* session.commit();
  return rows;
}

/** A session on a simulated node, with `rows`, `value` and `end` like those of a real test client. */
export class SimulatedClient {
  #session;
  #process;

  constructor(node, process) {
    this.#session = new Session(node, FIRST_DATABASE, BOOTSTRAP_ROLE, new Settings());
    this.#process = process;
  }

  /** Fails with 08006 if the node dies first. */
  rows(sql) {
    const process = this.#process;
    return new Promise((resolve, reject) => {
      const lose = () => reject(new SqlError('08006', 'the connection was lost'));
      if (!process.alive) return void process.scheduler.after(1, lose);
      process.onDeath.add(lose);
      const answer = (settle) => (outcome) =>
        process.after(0.05, () => {
          process.onDeath.delete(lose);
          settle(outcome);
        });
      process.after(0.05, () => this.#run(sql).then(answer(resolve), answer(reject)));
    });
  }

  value = async (sql) => (await this.rows(sql))[0]?.[0];

  async end() {
    this.#process.deliver(() => this.#session.close());
  }

  async #run(sql) {
    const session = this.#session;
    session.control.reset();
    session.startClock();
    try {
      return await runTask(simpleQuery(session, sql), session.control);
    } catch (error) {
      session.fail();
      throw asSqlError(session.node.host, error);
    }
  }
}
