// Small applications, one for each JavaScript client. Each gets the URL of an empty database.
import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { desc, eq, relations, sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { integer, jsonb, pgEnum, pgTable, serial, text, timestamp } from 'drizzle-orm/pg-core';
import Knex from 'knex';
import pg from 'pg';
import postgres from 'postgres';
import { DataSource, EntitySchema, MoreThan } from 'typeorm';

async function nodePostgres(url) {
  const pool = new pg.Pool({ connectionString: url, max: 4 });
  try {
    await pool.query(`CREATE TABLE account (id serial PRIMARY KEY, mail text UNIQUE, balance numeric(10,2) CHECK (balance >= 0),
      tags text[], profile jsonb, photo bytea, joined timestamptz)`);
    const row = {
      mail: 'ada@example.com',
      balance: '100.00',
      tags: ['a', 'b,c'],
      profile: { n: [1] },
      photo: Buffer.of(0, 255),
      joined: new Date(1e12),
    };
    const insert = {
      name: 'add',
      text: `INSERT INTO account (${Object.keys(row)}) VALUES ($1, $2, $3, $4, $5, $6) RETURNING *`,
    };
    assert.deepEqual((await pool.query(insert, Object.values(row))).rows, [{ id: 1, ...row }]);
    await assert.rejects(pool.query(insert, Object.values(row)), {
      code: '23505',
      constraint: 'account_mail_key',
      table: 'account',
    });
    const withdraw = () => pool.query('UPDATE account SET balance = balance - $1 WHERE id = ANY($2)', [30, [1]]);
    const outcomes = await Promise.allSettled(Array.from({ length: 5 }, withdraw));
    assert.deepEqual(
      outcomes.flatMap(({ reason }) => reason?.code ?? []),
      ['23514', '23514'],
    );
    assert.deepEqual((await pool.query('SELECT balance FROM account')).rows, [{ balance: '10.00' }]);
  } finally {
    await pool.end();
  }
}

async function postgresJs(url) {
  const db = postgres(url, { max: 3 });
  try {
    await db`CREATE TABLE reading (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, sensor text NOT NULL, samples int[], ok bool)`;
    const readings = Array.from({ length: 25 }, (_, i) => ({
      sensor: `s${i % 2}`,
      samples: [i, i + 1],
      ok: i % 5 > 0,
    }));
    await db`INSERT INTO reading ${db(readings)}`;
    await db.begin(async (tx) => {
      await tx`DELETE FROM reading WHERE NOT ok`;
      await assert.rejects(
        tx.savepoint((inner) => inner`INSERT INTO reading (sensor) VALUES (${null})`),
        { code: '23502' },
      );
    });
    const sizes = [];
    for await (const rows of db`SELECT * FROM reading ORDER BY id`.cursor(8)) sizes.push(rows.length);
    assert.deepEqual(sizes, [8, 8, 4]);
    await pipeline(Readable.from(['s9\t{7,8}\n']), await db`COPY reading (sensor, samples) FROM STDIN`.writable());
    assert.deepEqual(
      [...(await db`SELECT samples FROM reading WHERE sensor IN ${db(['s9', 'none'])}`)],
      [{ samples: [7, 8] }],
    );
    let hear;
    const heard = new Promise((resolve) => (hear = resolve));
    await db.listen('alarm', hear);
    await db.notify('alarm', 's9');
    assert.equal(await heard, 's9');
  } finally {
    await db.end();
  }
}

async function knex(url) {
  const migration = {
    up: (db) =>
      db.schema
        .createTable('author', (t) => {
          t.increments();
          t.string('name', 40).notNullable().unique().comment('As printed');
          t.timestamps(true, true);
        })
        .createTable('book', (t) => {
          t.bigIncrements();
          t.integer('author_id').references('author.id').onDelete('CASCADE').index();
          t.enu('format', ['paper', 'audio'], { useNative: true, enumName: 'book_format' }).defaultTo('paper');
          t.integer('pages');
        })
        .alterTable('book', (t) => {
          t.renameColumn('pages', 'length');
          t.string('isbn', 13);
        })
        .alterTable('book', (t) => t.bigInteger('length').notNullable().defaultTo(0).alter()),
    down: (db) => db.schema.dropTable('book').dropTable('author').raw('DROP TYPE book_format'),
  };
  const migrationSource = {
    getMigrations: async () => ['first'],
    getMigrationName: (name) => name,
    getMigration: () => migration,
  };
  const db = Knex({ client: 'pg', connection: url, migrations: { migrationSource } });
  try {
    assert.deepEqual(await db.migrate.latest(), [1, ['first']]);
    await db.transaction(async (tx) => {
      const [{ id }] = await tx('author').insert({ name: 'Austen' }).returning('id');
      await tx('book').insert([
        { author_id: id, length: 300 },
        { author_id: id, length: 12, format: 'audio' },
      ]);
      await tx('author').insert({ name: 'Austen' }).onConflict('name').merge();
    });
    const totals = await db('author')
      .join('book', 'author.id', 'author_id')
      .groupBy('name')
      .select('name')
      .sum('length');
    assert.deepEqual(totals, [{ name: 'Austen', sum: '312' }]);
    assert.deepEqual(await db('author').columnInfo('name'), {
      type: 'character varying',
      maxLength: 40,
      nullable: false,
      defaultValue: null,
    });
    assert.equal((await db('author').columnInfo('id')).defaultValue, "nextval('author_id_seq'::regclass)");
    await db.migrate.rollback();
    assert.equal(await db.schema.hasTable('book'), false);
  } finally {
    await db.destroy();
  }
}

async function drizzleOrm(url) {
  const status = pgEnum('status', ['draft', 'live']);
  const users = pgTable('users', { id: serial().primaryKey(), name: text().notNull().unique(), prefs: jsonb() });
  const posts = pgTable('posts', {
    id: serial().primaryKey(),
    userId: integer('user_id'),
    title: text(),
    status: status(),
    at: timestamp().defaultNow(),
  });
  const schema = {
    users,
    posts,
    ofUsers: relations(users, ({ many }) => ({ posts: many(posts) })),
    ofPosts: relations(posts, ({ one }) => ({ user: one(users, { fields: [posts.userId], references: [users.id] }) })),
  };
  const db = drizzle(url, { schema });
  try {
    await db.execute(sql`CREATE TYPE status AS ENUM ('draft', 'live');
      CREATE TABLE users (id serial PRIMARY KEY, name text NOT NULL UNIQUE, prefs jsonb);
      CREATE TABLE posts (id serial PRIMARY KEY, user_id int REFERENCES users, title text, status status DEFAULT 'draft', at timestamp DEFAULT now())`);
    await db.transaction(async (tx) => {
      const [{ id }] = await tx.insert(users).values({ name: 'kim' }).returning();
      await tx.insert(posts).values([
        { userId: id, title: 'one' },
        { userId: id, title: 'two', status: 'live' },
      ]);
      await assert.rejects(tx.transaction((inner) => inner.insert(posts).values({ userId: 99 })));
    });
    await db
      .insert(users)
      .values({ name: 'kim' })
      .onConflictDoUpdate({ target: users.name, set: { prefs: { dark: true } } });
    const found = await db.query.users.findMany({
      with: { posts: { columns: { title: true, status: true }, orderBy: desc(posts.id) } },
    });
    assert.deepEqual(found, [
      {
        id: 1,
        name: 'kim',
        prefs: { dark: true },
        posts: [
          { title: 'two', status: 'live' },
          { title: 'one', status: 'draft' },
        ],
      },
    ]);
    const byStatus = db
      .select({ title: posts.title })
      .from(posts)
      .where(eq(posts.status, sql.placeholder('status')))
      .prepare('by_status');
    assert.deepEqual(await byStatus.execute({ status: 'live' }), [{ title: 'two' }]);
  } finally {
    await db.$client.end();
  }
}

async function typeOrm(url) {
  const id = { type: 'int', primary: true, generated: true };
  const team = new EntitySchema({
    name: 'team',
    columns: { id, name: { type: 'varchar', length: 30, unique: true, comment: 'Shown' } },
  });
  const player = (more) =>
    new EntitySchema({
      name: 'player',
      columns: {
        id,
        score: { type: 'numeric', precision: 6, scale: 1, default: 0 },
        side: { type: 'enum', enum: ['left', 'right'], default: 'left' },
        tags: { type: 'text', array: true, nullable: true },
        joined: { type: 'timestamptz', createDate: true },
        ...more,
      },
      relations: { team: { type: 'many-to-one', target: 'team', cascade: true, onDelete: 'CASCADE' } },
      indices: [{ columns: ['score'] }],
      checks: [{ expression: 'score >= 0' }],
    });
  for (const [run, more] of [{}, { nick: { type: 'text', default: 'none' } }].entries()) {
    const source = await new DataSource({
      type: 'postgres',
      url,
      entities: [team, player(more)],
      synchronize: true,
    }).initialize();
    try {
      // What it reads back from the catalog must be what it asked for.
      assert.deepEqual((await source.driver.createSchemaBuilder().log()).upQueries, []);
      const players = source.getRepository('player');
      await players.save({ score: 5 + run, tags: ['x'], team: { name: `team ${run}` } });
      const [[best], count] = await players.findAndCount({
        where: { score: MoreThan(1) },
        relations: { team: true },
        order: { score: 'DESC' },
        take: 1,
      });
      assert.deepEqual([count, best.team.name, best.side, best.tags], [run + 1, `team ${run}`, 'left', ['x']]);
    } finally {
      await source.destroy();
    }
  }
}

export const JAVASCRIPT_CLIENTS = {
  pg: nodePostgres,
  'postgres.js': postgresJs,
  Knex: knex,
  Drizzle: drizzleOrm,
  TypeORM: typeOrm,
};
