// Pooled connections to attached PostgreSQL servers.
import fs from 'node:fs';
import { createRequire } from 'node:module';
import type pg from 'pg';
import { SqlError, SqlState } from '../../../catalog/errors.ts';
import type { Options } from '../../../catalog/schema/foreign.ts';
import type { Clock } from '../../host.ts';
import { Unavailable } from '../unavailable.ts';

const MAX_CONNECTIONS = 32;
const RETRY_MS = 500;
/** Values travel as text, in the forms that `NEUTRAL` reads and writes. */
const SETTINGS = `SET timezone = 'UTC'; SET datestyle = ISO; SET intervalstyle = postgres; SET extra_float_digits = 3;
  SET standard_conforming_strings = on; SET bytea_output = hex; SET cursor_tuple_fraction = 1; SET jit = off`;

const driver = (): typeof pg => createRequire(import.meta.url)('pg');

export type TextRow = (string | null)[];

/** libpq's modes. With a root certificate, `require` checks the chain too. */
function tlsOptions({
  sslmode = 'prefer',
  sslrootcert,
  sslcert,
  sslkey,
  sslpassword,
}: Options): pg.ClientConfig['ssl'] {
  if (sslmode === 'disable' || sslmode === 'allow') return false;
  const read = (file?: string) => (file ? fs.readFileSync(file) : undefined);
  return {
    ca: sslrootcert === 'system' ? undefined : read(sslrootcert),
    cert: read(sslcert),
    key: read(sslkey),
    passphrase: sslpassword,
    rejectUnauthorized: sslmode.startsWith('verify') || (sslmode === 'require' && !!sslrootcert),
    ...(sslmode !== 'verify-full' && { checkServerIdentity: () => undefined }),
  };
}

const isRefusal = (error: unknown): error is pg.DatabaseError => error instanceof driver().DatabaseError;
/** The server is going down, starting up or full. */
const isOutage = (error: unknown): boolean => !isRefusal(error) || /^(08|57P|53300)/.test(error.code ?? '');

/** One server, as one remote user. `options` are the server's and the user mapping's together. */
export class PostgresPool {
  #pool: pg.Pool | undefined;
  #plainText = false;
  /** It let a request time out, and has not answered since. Until it does, nobody waits for it. */
  #silent = false;
  readonly #prepared = new WeakSet<pg.PoolClient>();

  constructor(
    readonly name: string,
    private readonly options: Options,
    private readonly clock: Clock,
  ) {}

  get isSilent(): boolean {
    return this.#silent;
  }

  unavailable(reason: string): Unavailable {
    return new Unavailable(this.name, reason, `server "${this.name}" cannot be reached: ${reason}`);
  }

  /** Gives up after `timeoutMs`, unless that is 0. */
  async within<T>(timeoutMs: number, work: Promise<T>): Promise<T> {
    if (timeoutMs === 0) return work;
    let cancel = () => {};
    const late = new Promise<never>((_, reject) => {
      cancel = this.clock.after(timeoutMs, () => {
        reject(this.unavailable(`it did not answer within ${timeoutMs} ms (skerry.source_timeout)`));
        void this.#watchForAnswer();
      });
    });
    return Promise.race([work, late]).finally(cancel);
  }

  async connect(timeoutMs: number): Promise<pg.PoolClient> {
    if (this.#silent) throw this.unavailable('it has stopped answering');
    const connecting = this.#connect();
    try {
      return await this.within(timeoutMs, connecting);
    } catch (error) {
      connecting.then(
        (client) => client.release(),
        () => {},
      );
      if (error instanceof SqlError) throw error;
      const { message, code = '' } = error as NodeJS.ErrnoException;
      if (isRefusal(error) ? isOutage(error) : /^E[A-Z_]+$/.test(code) || /terminated/.test(message))
        throw this.unavailable(message || code);
      const failure = `could not connect to server "${this.name}": ${message}`;
      throw new SqlError(SqlState.sqlclientUnableToEstablishSqlconnection, failure);
    }
  }

  /** Sends PostgreSQL's cancel request, which needs a connection of its own. */
  cancel(client: pg.PoolClient): void {
    const { processID, secretKey, host, port } = client as unknown as pg.Client & Record<string, number>;
    type Raw = pg.Connection & { connect(...to: unknown[]): void; cancel(...key: unknown[]): void };
    const connection = new (driver().Connection)() as Raw;
    connection.on('error', () => {}).on('connect', () => connection.cancel(processID, secretKey));
    connection.connect(...(host.startsWith('/') ? [`${host}/.s.PGSQL.${port}`] : [port, host]));
    this.clock.after(10_000, () => connection.stream.destroy());
  }

  #config(): pg.PoolConfig {
    const { host = 'localhost', port, dbname, user, password, application_name = 'skerry', options } = this.options;
    return {
      host,
      port: Number(port ?? 5432),
      database: dbname ?? user,
      user,
      // A function, so that the driver never falls back on this process's own environment or password file.
      password: () => password ?? '',
      application_name,
      options,
      ssl: this.#plainText || host.startsWith('/') ? false : tlsOptions(this.options),
      keepAlive: true,
      max: MAX_CONNECTIONS,
      idleTimeoutMillis: 60_000,
      types: { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig,
    };
  }

  async #connect(): Promise<pg.PoolClient> {
    this.#pool ??= new (driver().Pool)(this.#config()).on('error', () => {});
    const pool = this.#pool;
    const client = await pool.connect().catch((error: Error) => {
      if ((this.options.sslmode ?? 'prefer') !== 'prefer' || !/does not support SSL/.test(error.message)) throw error;
    });
    if (!client) {
      this.#plainText = true;
      if (this.#pool === pool) this.#pool = undefined;
      return this.#connect();
    }
    if (this.#prepared.has(client)) return client;
    this.#prepared.add(client.on('error', () => {}));
    await client.query(SETTINGS).catch((error) => {
      client.release(true);
      throw error;
    });
    return client;
  }

  /** A refusal is an answer too: it costs no wait. */
  async #watchForAnswer(): Promise<void> {
    if (this.#silent) return;
    this.#silent = true;
    while (this.#silent) {
      const client = new (driver().Client)({ ...this.#config(), connectionTimeoutMillis: 10 * RETRY_MS });
      client.on('error', () => {});
      this.#silent = await client.connect().then(
        () => false,
        (error) => /timeout/.test(error.message),
      );
      client.end().catch(() => {});
    }
  }
}

/** A remote transaction, which serves one statement's reads or one transaction's writes. */
export class PostgresSession {
  #client: Promise<pg.PoolClient> | undefined;
  #last: Promise<unknown> = Promise.resolve();
  #running = 0;
  #released = false;
  #cursors = 0;
  #tidying = '';

  constructor(
    private readonly pool: PostgresPool,
    private begin: string,
    public timeoutMs: number,
  ) {}

  newCursorName(): string {
    return `c${++this.#cursors}`;
  }

  /** The rows of the last statement in `sql`. */
  async query(sql: string): Promise<TextRow[]> {
    return (await this.queryEach(sql)).at(-1) ?? [];
  }

  /** Sends `sql` along with the next query, if there is one. */
  prefix(sql: string): void {
    this.#tidying += sql;
  }

  queryEach(sql: string): Promise<TextRow[][]> {
    this.#running++;
    const result = this.#last.then(() => this.#send(sql)).finally(() => this.#running--);
    this.#last = result.catch(() => {});
    return result;
  }

  /** Stops whatever is running, and rolls back. */
  release(interrupted = this.#running > 0): void {
    if (this.#released) return;
    this.#released = true;
    this.#client
      ?.then(async (client) => {
        // A cancel request can arrive late, so its connection is never used again.
        if (interrupted) this.pool.cancel(client);
        const rollBack = () => this.pool.within(this.timeoutMs, client.query('ROLLBACK'));
        client.release(interrupted || !(await rollBack().catch(() => false)));
      })
      .catch(() => {});
  }

  async #send(sql: string): Promise<TextRow[][]> {
    if (this.#released) throw this.pool.unavailable('the connection was lost');
    this.#client ??= this.pool.connect(this.timeoutMs);
    const client = await this.#client;
    if (this.#released) throw this.pool.unavailable('the connection was lost');
    // A transaction that has failed takes nothing but a rollback, which also closes its newer cursors.
    const text = this.begin + (sql.startsWith('ROLLBACK') ? '' : this.#tidying) + sql;
    this.begin = this.#tidying = '';
    try {
      const result = await this.pool.within(this.timeoutMs, client.query({ text, rowMode: 'array' }));
      return [result].flat().map(({ rows }) => rows);
    } catch (error) {
      if (isOutage(error)) {
        this.release(true);
        throw error instanceof Unavailable ? error : this.pool.unavailable((error as Error).message);
      }
      const { code = SqlState.fdwError, message, detail, hint, constraint, table, column } = error as pg.DatabaseError;
      const context = `on server "${this.pool.name}"`;
      throw new SqlError(code, message, { detail, hint, constraint, table, column, context });
    }
  }
}
