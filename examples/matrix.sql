-- A matrix product, computed on all the nodes, that finds and mends a wrong cell by itself: Huang and Abraham's
-- algorithm-based fault tolerance.
--
--   skerry lab --nodes 3

-- Column k of A lies beside row k of B, so each node multiplies its own share and only sums travel.
CREATE TABLE a (i int, k int, value bigint, PRIMARY KEY (k, i)) WITH (distribution = 'hash(k)', fragments = 3);
CREATE TABLE b (k int, j int, value bigint, PRIMARY KEY (k, j)) WITH (distribution = 'hash(k)', colocate_with = 'a');
INSERT INTO a SELECT i, k, (i * 7 + k * 3) % 10 FROM generate_series(1, 30) i, generate_series(1, 30) k;
INSERT INTO b SELECT k, j, (k * j) % 7 - 2 FROM generate_series(1, 30) k, generate_series(1, 30) j;

-- A gets a row 0 of its columns' sums, and B a column 0 of its rows' sums. Their product then has both.
INSERT INTO a SELECT 0, k, sum(value) FROM a GROUP BY k;
INSERT INTO b SELECT k, 0, sum(value) FROM b GROUP BY k;

CREATE TABLE product (i int, j int, value bigint, PRIMARY KEY (i, j))
  WITH (distribution = 'hash(i)', fragments = 3);
INSERT INTO product SELECT i, j, sum(a.value * b.value) FROM a JOIN b USING (k) GROUP BY i, j;

-- A wrong cell is where a row and a column that miss their checksums cross.
CREATE VIEW fault AS
  SELECT i, j, wrong_row.excess
  FROM (SELECT i, sum(CASE j WHEN 0 THEN -value ELSE value END) AS excess FROM product GROUP BY i) wrong_row,
       (SELECT j, sum(CASE i WHEN 0 THEN -value ELSE value END) AS excess FROM product GROUP BY j) wrong_column
  WHERE wrong_row.excess <> 0 AND wrong_column.excess <> 0;

\echo As computed
SELECT value, (SELECT count(*) FROM fault) AS faults FROM product WHERE (i, j) = (17, 4);

\echo After a bit has flipped
UPDATE product SET value = value # 512 WHERE (i, j) = (17, 4);
SELECT * FROM fault;

\echo Mended, with nothing multiplied again
UPDATE product p SET value = value - excess FROM fault f WHERE (p.i, p.j) = (f.i, f.j);
SELECT value, (SELECT count(*) FROM fault) AS faults FROM product WHERE (i, j) = (17, 4);
