-- Reporting over a SQLite file for each tenant. The files stay where they are, and their applications go on writing.
--
--   skerry serve --attach tenants='files/tenants/*.db'
--
-- tenants.invoice is that table in every file, and its column _source is the file's name.

\echo Takings by tenant and month, with subtotals
SELECT coalesce(_source, 'all') AS tenant, coalesce(to_char(date_trunc('month', issued), 'YYYY-MM'), 'all') AS month,
       count(*) AS invoices, sum(amount) AS billed
FROM tenants.invoice
GROUP BY ROLLUP (_source, date_trunc('month', issued))
ORDER BY _source, date_trunc('month', issued);

-- What the tenants do not know about themselves goes in a table of Skerry's own.
CREATE TABLE contract (tenant text PRIMARY KEY, credit_limit numeric);
INSERT INTO contract VALUES ('bakery', 100), ('florist', 500), ('garage', 1000);

\echo Who is owed more than their credit limit?
SELECT tenant, sum(amount) AS unpaid, credit_limit
FROM tenants.invoice JOIN contract ON tenant = _source
WHERE NOT paid
GROUP BY tenant
HAVING sum(amount) > credit_limit;

\echo A report on one tenant, which opens only one file
SELECT issued, amount, sum(amount) OVER (ORDER BY issued) AS so_far
FROM tenants.invoice
WHERE _source = 'bakery'
ORDER BY issued;
