// What a web shop's application and its jobs send, for `SET=shop node bench/shapes.mjs`.
export const SETUP = `
  CREATE TABLE customer (id uuid PRIMARY KEY, number int UNIQUE NOT NULL, email text NOT NULL, country char(2), joined timestamp, deleted_at timestamp);
  CREATE TABLE category (id int PRIMARY KEY, parent int REFERENCES category, name text);
  CREATE TABLE product (id serial PRIMARY KEY, sku varchar(20) UNIQUE, category int REFERENCES category, title text, price numeric(9, 2), stock int, attributes jsonb);
  CREATE TABLE purchase (id bigint PRIMARY KEY, customer uuid NOT NULL REFERENCES customer, status text, placed timestamp, total numeric(12, 2));
  CREATE TABLE line (purchase bigint REFERENCES purchase ON DELETE CASCADE, position smallint, product int REFERENCES product, quantity int, price numeric(9, 2), PRIMARY KEY (purchase, position));
  CREATE TABLE job (id bigint PRIMARY KEY, queue text, priority int, run_at timestamp, state text);
  CREATE TABLE rate (valid_from date PRIMARY KEY, valid_to date, rate numeric(6, 4));
  CREATE TABLE staging (sku varchar(20), price numeric(9, 2), stock int);
  INSERT INTO customer SELECT md5(n::text)::uuid, n, 'User' || n || '@example.org', chr(65 + n % 7) || chr(65 + n % 5),
    timestamp '2024-01-01' + n * interval '20 minutes', CASE WHEN n % 50 = 0 THEN timestamp '2026-01-01' END FROM generate_series(1, 45000) n;
  INSERT INTO category SELECT n, nullif(n / 4, 0), 'category ' || n FROM generate_series(1, 1000) n;
  INSERT INTO product (sku, category, title, price, stock, attributes) SELECT 'SKU-' || n, n % 1000 + 1, 'Thing ' || md5(n::text), n % 5000 / 10.0,
    n % 40, jsonb_build_object('colour', 'c' || n % 12, 'sizes', jsonb_build_array(n % 3, n % 5)) FROM generate_series(1, 45000) n;
  INSERT INTO purchase SELECT n, md5((n * 13 % 40000 + 1)::text)::uuid, CASE WHEN n % 100 = 0 THEN 'open' WHEN n % 17 = 0 THEN 'returned' ELSE 'shipped' END,
    timestamp '2025-01-01' + n * interval '5 minutes', n * 37 % 90000 / 100.0 FROM generate_series(1, 150000) n;
  INSERT INTO line SELECT n / 3 + 1, n % 3, n::bigint * 101 % 44000 + 1, n % 4 + 1, n % 5000 / 10.0 FROM generate_series(0, 449999) n;
  INSERT INTO job SELECT n, 'q' || n % 5, n % 3, timestamp '2026-01-01' + n * interval '1 second', CASE WHEN n > 90000 THEN 'ready' ELSE 'done' END FROM generate_series(1, 100000) n;
  INSERT INTO rate SELECT date '2025-01-01' + 7 * n, date '2025-01-07' + 7 * n, 1 + n / 1000.0 FROM generate_series(0, 99) n;
  INSERT INTO staging SELECT 'SKU-' || n * 5, n % 300, n % 9 FROM generate_series(1, 10000) n;
  CREATE UNIQUE INDEX ON customer (lower(email)); CREATE INDEX ON product (category, price); CREATE INDEX ON category (parent);
  CREATE INDEX ON purchase (customer, placed DESC); CREATE INDEX ON purchase (placed, id); CREATE INDEX ON purchase (placed) WHERE status = 'open';
  CREATE INDEX ON line (product); CREATE INDEX ON job (queue, priority DESC, run_at) WHERE state = 'ready';
  CREATE VIEW purchase_size AS SELECT purchase, count(*) AS lines, sum(quantity * price) AS worth FROM line GROUP BY purchase`;

export const LARGE = {
  'NOT IN': 'SELECT count(*) FROM product WHERE id NOT IN (SELECT product FROM line)',
  'join by a range': 'SELECT sum(total * rate) FROM purchase JOIN rate ON placed::date BETWEEN valid_from AND valid_to',
  'join by OR':
    'SELECT count(*) FROM category c JOIN product p ON p.category = c.id OR p.category = c.parent WHERE c.id < 200',
  'latest by a subquery':
    'SELECT count(*) FROM purchase p WHERE placed = (SELECT max(placed) FROM purchase WHERE customer = p.customer)',
  'as-of lookup':
    'SELECT sum((SELECT rate FROM rate WHERE valid_from <= placed::date ORDER BY valid_from DESC LIMIT 1)) FROM purchase WHERE id <= 20000',
  'bought together':
    'SELECT a.product, b.product, count(*) FROM line a JOIN line b ON a.purchase = b.purchase AND a.product < b.product GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 10',
  'full join': 'SELECT count(*), count(p.id), count(s.sku) FROM product p FULL JOIN staging s USING (sku)',
  'days with gaps':
    "SELECT d, count(id) FROM generate_series(timestamp '2025-01-01', '2025-12-31', '1 day') d LEFT JOIN purchase ON placed >= d AND placed < d + '1 day' GROUP BY 1 ORDER BY 1",
  'tree with totals': `WITH RECURSIVE tree AS (SELECT id, id AS root FROM category WHERE parent IS NULL
    UNION ALL SELECT c.id, root FROM category c JOIN tree ON c.parent = tree.id)
    SELECT root, sum(price * stock) FROM tree JOIN product ON category = tree.id GROUP BY 1 ORDER BY 1`,
  duplicates: 'SELECT count(*) FROM (SELECT lower(title) FROM product GROUP BY 1 HAVING count(*) > 1) d',
  'deep page': 'SELECT id, total FROM purchase ORDER BY placed, id OFFSET 140000 LIMIT 20',
  'update from a table': 'UPDATE product p SET price = s.price, stock = s.stock FROM staging s WHERE s.sku = p.sku',
  'update from a subquery':
    'UPDATE purchase p SET total = (SELECT sum(price * quantity) FROM line WHERE purchase = p.id) WHERE id <= 20000',
  merge: `MERGE INTO product p USING staging s ON s.sku = p.sku WHEN MATCHED THEN UPDATE SET stock = s.stock
    WHEN NOT MATCHED THEN INSERT (id, sku, price) VALUES (100000 + substr(s.sku, 5)::int, s.sku, s.price)`,
  'delete the unused': 'DELETE FROM product p WHERE NOT EXISTS (SELECT FROM line WHERE product = p.id)',
  'archive by a WITH':
    'WITH gone AS (DELETE FROM job WHERE id <= 20000 RETURNING *) INSERT INTO staging SELECT queue, priority FROM gone',
  'copy a table': 'CREATE TABLE backup AS SELECT * FROM purchase',
  'add a foreign key': 'ALTER TABLE line ADD FOREIGN KEY (product) REFERENCES product',
};

const customer = (n) => `md5('${n}')::uuid`;
export const SMALL = {
  login: (n) => `SELECT id FROM customer WHERE lower(email) = lower('user${n}@Example.org') AND deleted_at IS NULL`,
  'page by keyset': (n) =>
    `SELECT id FROM purchase WHERE (placed, id) > (timestamp '2025-01-01' + ${n} * interval '5 minutes', 0) ORDER BY placed, id LIMIT 20`,
  'page of a category': (n) =>
    `SELECT id, title FROM product WHERE category = ${n % 1000} ORDER BY price, id LIMIT 20 OFFSET 20`,
  'newest with a join': (n) =>
    `SELECT p.id, email FROM purchase p JOIN customer c ON c.id = customer WHERE total > ${n % 50} ORDER BY placed DESC LIMIT 20`,
  'nested JSON': (n) =>
    `SELECT id, (SELECT json_agg(json_build_array(title, quantity) ORDER BY position) FROM line JOIN product ON product.id = product WHERE purchase = p.id)
     FROM purchase p WHERE customer = ${customer(n)} ORDER BY placed DESC`,
  'one row of a grouped view': (n) => `SELECT * FROM purchase JOIN purchase_size ON purchase = id WHERE id = ${n}`,
  'four tables': (n) =>
    `SELECT p.id, position, title FROM customer c JOIN purchase p ON p.customer = c.id JOIN line ON purchase = p.id
     JOIN product d ON d.id = product WHERE number = ${n} ORDER BY 1, 2`,
  'OR of two indexes': (n) => `SELECT id FROM product WHERE sku = 'SKU-${n}' OR id = ${n + 1} ORDER BY id`,
  'prefix search': (n) => `SELECT sku FROM product WHERE sku LIKE 'SKU-${n}%' ORDER BY sku LIMIT 10`,
  'any of an array': (n) => ({
    text: 'SELECT purchase, position FROM line WHERE purchase = ANY ($1) ORDER BY 1, 2',
    values: [Array.from({ length: 30 }, (_, i) => n + i * 11)],
  }),
  'list of pairs': (n) =>
    `SELECT product FROM line WHERE (purchase, position) IN ((${n}, 0), (${n + 5}, 1), (${n + 9}, 2)) ORDER BY 1`,
  exists: (n) => `SELECT EXISTS (SELECT FROM line WHERE product = ${n})`,
  'count by a partial index': (n) =>
    `SELECT count(*) FROM purchase WHERE status = 'open' AND placed > timestamp '2026-05-01' + ${n} * interval '1 second'`,
  'greatest of a prefix': (n) => `SELECT max(placed), min(placed) FROM purchase WHERE customer = ${customer(n)}`,
  'path to the root': (n) =>
    `WITH RECURSIVE up AS (SELECT * FROM category WHERE id = ${n % 1000} UNION ALL SELECT c.* FROM category c JOIN up ON c.id = up.parent) SELECT name FROM up ORDER BY id`,
  'newest of two tables': (n) =>
    `SELECT id FROM (SELECT id FROM purchase UNION ALL SELECT id FROM job) u WHERE id > ${n} ORDER BY id DESC LIMIT 5`,
  'page with a count': (n) =>
    `SELECT id, count(*) OVER () FROM product WHERE category IN (${n % 1000}, ${(n + 1) % 1000}) ORDER BY price DESC, id LIMIT 10`,
  'join with a list': (n) =>
    `SELECT title FROM unnest(ARRAY[${n}, ${n + 3}, ${n + 8}]) WITH ORDINALITY u (id, place) JOIN product USING (id) ORDER BY place`,
  'take a job': (n) =>
    `UPDATE job SET state = 'taken' WHERE id = (SELECT id FROM job WHERE state = 'ready' AND queue = 'q${n % 5}'
     ORDER BY priority DESC, run_at LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id`,
  'update from values': (n) =>
    `UPDATE product p SET stock = stock - v.q FROM (VALUES (${n}, 1), (${n + 1}, 2)) v (id, q) WHERE p.id = v.id`,
  'place an order': (n) =>
    `WITH made AS (INSERT INTO purchase VALUES (${1e6 + n}, ${customer(n)}, 'open', '2027-01-01', 5) RETURNING id)
     INSERT INTO line SELECT id, k, ${n} + k, 1, 5 FROM made, generate_series(1, 3) k`,
  'delete with its lines': (n) => `DELETE FROM purchase WHERE id = ${n}`,
};
