// Reporting queries for `shapes.mjs`, over a star schema and an event log. The tables have only their primary keys.
const mixed = (salt, range) => `(n::bigint * ${salt} % 1000003 * 7919 % ${range})::int`;

export const SETUP = `
  CREATE TABLE day (id date PRIMARY KEY, year int, month int, weekday text, holiday boolean);
  CREATE TABLE shop (id int PRIMARY KEY, name text, region text, country char(2));
  CREATE TABLE product (id int PRIMARY KEY, sku varchar(20), title text, category text, brand text, price numeric(8, 2));
  CREATE TABLE buyer (id bigint PRIMARY KEY, mail text, segment text, city text, joined date);
  CREATE TABLE sale (id bigint PRIMARY KEY, day date, shop int, product int, buyer bigint, units int, amount numeric(12, 2),
    rebate numeric, weight float8, channel text);
  CREATE TABLE event (at timestamptz NOT NULL, account int, session uuid, kind text, url text, agent text, status smallint,
    millis int, detail jsonb);
  INSERT INTO day SELECT d, extract(year FROM d), extract(month FROM d), to_char(d, 'Dy'), extract(doy FROM d) % 40 = 1
    FROM (SELECT date '2023-01-01' + n AS d FROM generate_series(0, 1095) n) days;
  INSERT INTO shop SELECT n, 'Shop ' || n, 'region' || n % 12, chr(65 + n % 5) || 'X' FROM generate_series(1, 300) n;
  INSERT INTO product SELECT n, 'SKU-' || n, 'The ' || md5(n::text), 'category' || n % 25, 'brand' || n % 400, n % 500 + 0.99
    FROM generate_series(1, 20000) n;
  INSERT INTO buyer SELECT n, 'Buyer' || n || '@host' || n % 50 || '.org', 'segment' || n % 5, 'city' || n % 900,
    date '2020-01-01' + n % 2000 FROM generate_series(1, 50000) n;
  INSERT INTO sale SELECT n, date '2023-01-01' + n / 460, ${mixed(31, 300)} + 1, ${mixed(577, 20000)} + 1,
    ${mixed(9173, 45000)} + 1, n % 9 + 1, ${mixed(13, 90000)} / 100.0, CASE WHEN n % 4 = 0 THEN round(n % 30 / 100.0, 2) END,
    n % 1000 / 8.0, (ARRAY['web', 'shop', 'phone'])[n % 3 + 1] FROM generate_series(1, 500000) n;
  INSERT INTO event SELECT timestamptz '2026-01-01' + n * interval '17 seconds', ${mixed(211, 8000)}, md5((n / 7)::text)::uuid,
    (ARRAY['view', 'view', 'view', 'click', 'cart', 'buy'])[${mixed(17, 6)} + 1],
    'https://site' || n % 13 || '.example/' || (ARRAY['news', 'shop', 'help'])[n % 3 + 1] || '/' || ${mixed(7, 60000)} || '?ref=' || n % 9,
    'Browser/' || n % 40 || '.0 (' || (ARRAY['Linux', 'Android', 'Windows'])[n % 3 + 1] || ')',
    CASE WHEN n % 50 = 0 THEN 500 WHEN n % 11 = 0 THEN 404 ELSE 200 END, ${mixed(101, 3000)},
    jsonb_build_object('device', 'd' || n % 6, 'value', n % 250, 'geo', jsonb_build_object('country', 'c' || n % 30),
      'tags', jsonb_build_array('t' || n % 5, 't' || n % 8)) FROM generate_series(1, 300000) n`;

export const LARGE = {
  'star join': `SELECT year, region, sum(amount) FROM sale s JOIN day d ON d.id = s.day JOIN shop h ON h.id = shop
    JOIN product p ON p.id = product WHERE category = 'category7' GROUP BY 1, 2 ORDER BY 1, 2`,
  'star join, no filter': `SELECT segment, category, sum(units * price), count(*) FROM sale JOIN product p ON p.id = product
    JOIN buyer b ON b.id = buyer GROUP BY 1, 2 ORDER BY 1, 2`,
  'best buyers': `SELECT b.id, mail, city, sum(amount) s FROM buyer b JOIN sale ON buyer = b.id GROUP BY 1 ORDER BY s DESC, 1 LIMIT 10`,
  'wide groups': `SELECT count(*), sum(s) FROM (SELECT day, shop, channel, units, sum(amount) s, max(weight) FROM sale GROUP BY 1, 2, 3, 4) g`,
  'least and greatest': 'SELECT shop, min(amount), max(amount), min(day), max(weight) FROM sale GROUP BY 1 ORDER BY 1',
  'conditional sums': `SELECT shop, sum(CASE WHEN channel = 'web' THEN amount ELSE 0 END), sum(amount) FILTER (WHERE units > 5),
    sum(amount * (1 - coalesce(rebate, 0))) FROM sale GROUP BY 1 ORDER BY 1`,
  'rounded ratios':
    'SELECT channel, sum(round(amount / units, 2)), avg(amount::float8)::int FROM sale GROUP BY 1 ORDER BY 1',
  'monthly buyers': `SELECT date_trunc('month', day)::date, count(DISTINCT buyer), sum(amount) FROM sale GROUP BY 1 ORDER BY 1`,
  cube: 'SELECT count(*), sum(s) FROM (SELECT sum(amount) s FROM sale JOIN shop h ON h.id = shop GROUP BY CUBE (region, channel, units)) g',
  'medians by group': `SELECT channel, percentile_cont(0.5) WITHIN GROUP (ORDER BY weight), mode() WITHIN GROUP (ORDER BY units)
    FROM sale GROUP BY 1 ORDER BY 1`,
  'top three of each': `SELECT count(*), sum(id) FROM (SELECT id, row_number() OVER (PARTITION BY shop ORDER BY amount DESC, id) r FROM sale) w WHERE r <= 3`,
  'share of total':
    'SELECT count(*) FROM (SELECT amount, sum(amount) OVER (PARTITION BY product) t FROM sale) w WHERE amount * 20 > t',
  'running total': `SELECT max(r), min(a) FROM (SELECT sum(sum(amount)) OVER w r, avg(sum(amount)) OVER (w ROWS 6 PRECEDING) a
    FROM sale GROUP BY day WINDOW w AS (ORDER BY day)) t`,
  'above its average':
    'SELECT count(*) FROM sale s WHERE amount > (SELECT 1.5 * avg(amount) FROM sale WHERE product = s.product) AND id < 200',
  'last purchase': `SELECT sum((SELECT amount FROM sale WHERE buyer = b.id ORDER BY day DESC, id LIMIT 1)) FROM buyer b WHERE city = 'city7'`,
  'exists under or': `SELECT count(*) FROM buyer b WHERE segment = 'segment1' OR EXISTS (SELECT FROM sale WHERE buyer = b.id AND amount > 890)`,
  'not in': 'SELECT count(*) FROM buyer WHERE id NOT IN (SELECT buyer FROM sale WHERE units = 9)',
  cohorts: `WITH first AS (SELECT buyer, min(day) since FROM sale GROUP BY 1)
    SELECT (day - since) / 90, count(DISTINCT buyer) FROM sale JOIN first USING (buyer) GROUP BY 1 ORDER BY 1`,
  'year on year': `WITH y AS (SELECT product, extract(year FROM day) AS year, sum(amount) s FROM sale GROUP BY 1, 2)
    SELECT count(*) FROM y a JOIN y b ON a.product = b.product AND b.year = a.year + 1 WHERE b.s > a.s`,
  'union of parts': `SELECT k, sum(v) FROM (SELECT shop k, amount v FROM sale WHERE channel = 'web'
    UNION ALL SELECT shop, -amount FROM sale WHERE units = 1) u GROUP BY 1 ORDER BY 1`,
  'join on a range': `SELECT low, count(*) FROM sale JOIN (SELECT n * 100 low FROM generate_series(0, 8) n) b
    ON amount >= low AND amount < low + 100 GROUP BY 1 ORDER BY 1`,
  'events by hour': `SELECT date_trunc('hour', at), count(*), avg(millis) FROM event WHERE status = 200 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5`,
  'events by day': `SELECT at::date, count(*) FILTER (WHERE status >= 500), count(DISTINCT account) FROM event GROUP BY 1 ORDER BY 1`,
  'events by label': `SELECT to_char(at, 'YYYY-MM'), extract(hour FROM at), count(*) FROM event GROUP BY 1, 2 ORDER BY 1, 2`,
  'one week of events': `SELECT kind, count(*) FROM event WHERE at >= '2026-02-01' AND at < '2026-02-08' GROUP BY 1 ORDER BY 1`,
  'top pages': 'SELECT url, count(*) FROM event GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10',
  'search in text': `SELECT count(*) FROM event WHERE url LIKE '%/shop/12%' OR agent ILIKE '%android%'`,
  'parts of text': `SELECT split_part(url, '/', 3), lower(left(agent, 9)), sum(length(url)) FROM event GROUP BY 1, 2 ORDER BY 1, 2`,
  'regular parts': `SELECT regexp_replace(url, '^https?://([^/]+)/.*$', '\\1'), count(*) FROM event GROUP BY 1 ORDER BY 1`,
  'distinct sessions': 'SELECT kind, count(DISTINCT session) FROM event GROUP BY 1 ORDER BY 1',
  funnel: `SELECT count(*) FILTER (WHERE saw), count(*) FILTER (WHERE saw AND bought), max(span) FROM (SELECT bool_or(kind = 'view') saw,
    bool_or(kind = 'buy') bought, max(at) - min(at) span FROM event GROUP BY session) s`,
  'gaps between events': `SELECT count(*) FROM (SELECT at - lag(at) OVER (PARTITION BY account ORDER BY at) gap FROM event) g WHERE gap > interval '1 day'`,
  'latest of each':
    'SELECT sum(millis) FROM (SELECT DISTINCT ON (account) millis FROM event ORDER BY account, at DESC) d',
  'latest events': 'SELECT * FROM event WHERE status = 500 ORDER BY at DESC LIMIT 20',
  'slowest percent':
    'SELECT kind, percentile_disc(ARRAY[0.5, 0.99]) WITHIN GROUP (ORDER BY millis) FROM event GROUP BY 1 ORDER BY 1',
  'jsonb paths': `SELECT detail -> 'geo' ->> 'country', sum((detail ->> 'value')::int) FROM event WHERE detail ->> 'device' = 'd2' GROUP BY 1 ORDER BY 1`,
  'jsonb search': `SELECT count(*) FROM event WHERE detail @> '{"tags": ["t3"]}'`,
  'jsonb elements': `SELECT tag, count(*) FROM event, jsonb_array_elements_text(detail -> 'tags') tag GROUP BY 1 ORDER BY 1`,
  'lists by group': `SELECT max(cardinality(a)), max(length(s)) FROM (SELECT array_agg(millis ORDER BY at) a, string_agg(DISTINCT kind, ',') s FROM event GROUP BY account) g`,
  'join on text': `SELECT count(*) FROM event a JOIN event b ON a.url = b.url AND a.kind = 'buy' AND b.kind = 'view'`,
};
