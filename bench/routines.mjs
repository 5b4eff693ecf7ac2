// Functions, triggers, views, partitions and changes of schema, on one node.
import { startServer } from '../test/support/servers.mjs';
import { alternate, median, report, startTunedPostgres, timed } from './measure.mjs';

const SETUP = `
  CREATE FUNCTION sum_to(n int) RETURNS bigint LANGUAGE plpgsql AS
    'DECLARE s bigint := 0; BEGIN FOR i IN 1..n LOOP IF i % 3 <> 0 THEN s := s + i; END IF; END LOOP; RETURN s; END';
  CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n * 2';
  CREATE FUNCTION thrice(n int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN n * 3; END';
  CREATE TABLE item (id int PRIMARY KEY, n int); INSERT INTO item SELECT i, i FROM generate_series(1, 100000) i;
  CREATE FUNCTION look_up(n int) RETURNS bigint LANGUAGE plpgsql AS
    'DECLARE s bigint := 0; v int; BEGIN FOR i IN 1..n LOOP SELECT item.n INTO v FROM item WHERE id = i; s := s + v; END LOOP; RETURN s; END';
  CREATE TABLE stamped (id int PRIMARY KEY, n int);
  CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n := NEW.id + 1; RETURN NEW; END';
  CREATE TRIGGER stamp BEFORE INSERT ON stamped FOR EACH ROW EXECUTE FUNCTION stamp();
  CREATE TABLE parted (id int, n int) PARTITION BY RANGE (id);
  ${Array.from({ length: 20 }, (_, i) => `CREATE TABLE part${i} PARTITION OF parted FOR VALUES FROM (${i * 5000}) TO (${i * 5000 + 5000});`).join('')}`;

const CASES = {
  'PL/pgSQL loop, a million turns': 'SELECT sum_to(1000000)',
  'SQL function, 100,000 calls': 'SELECT sum(twice(n)) FROM item',
  'PL/pgSQL function, 100,000 calls': 'SELECT sum(thrice(n)) FROM item',
  'key lookups from PL/pgSQL, 50,000': 'SELECT look_up(50000)',
  'inserts through a row trigger, 50,000': 'TRUNCATE stamped; INSERT INTO stamped SELECT generate_series(1, 50000)',
  'inserts into 20 partitions, 100,000': 'TRUNCATE parted; INSERT INTO parted SELECT id - 1, n FROM item',
  'create, alter and drop, 100 tables': `DO $$ BEGIN FOR i IN 1..100 LOOP
    CREATE TABLE t (id serial PRIMARY KEY, s text UNIQUE); ALTER TABLE t ADD n int DEFAULT 1; DROP TABLE t; END LOOP; END $$`,
};

const servers = [await startServer(), await startTunedPostgres()];
const clients = await Promise.all(servers.map((server) => server.connect()));
for (const client of clients) await client.query(SETUP);
for (const [name, sql] of Object.entries(CASES))
  report(name, 'ms', (await alternate(clients, 3, (client) => timed(() => client.query(sql)))).map(median));
for (const client of clients) await client.end();
for (const server of servers) await server.remove();
