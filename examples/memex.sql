-- One search across mail, notes and a browser's history, with trails from item to item: the memex of Vannevar Bush's
-- "As We May Think".
--
--   skerry serve --attach mail='files/mail/*.db' --attach files/notes.db --attach files/history.db

-- Each program has its own tables and its own way to store a time. One view gives them one shape.
CREATE VIEW item (address, at, title, body) AS
  SELECT 'mail/' || _source || '/' || id, sent, subject, body FROM mail.message
  UNION ALL SELECT 'note/' || id, edited, title, text FROM notes.note
  UNION ALL SELECT 'web/' || id, at, title, url FROM history.visit;

-- The search is of a copy, which can have indexes. REFRESH MATERIALIZED VIEW brings it up to date.
CREATE EXTENSION pg_trgm;
CREATE MATERIALIZED VIEW library AS SELECT *, to_tsvector('english', title || ' ' || body) AS words FROM item;
CREATE INDEX ON library USING gin (words, title gin_trgm_ops);

\echo Everything about bows, but not bowls or elbows
SELECT address, at::date, title FROM library WHERE words @@ websearch_to_tsquery('english', 'bow') ORDER BY at;

\echo A title that is only half remembered
SELECT address, title FROM library WHERE 'elasticty' <% title;

-- The files are only read. Trails are kept in Skerry.
CREATE TABLE link (trail text, source text, target text, remark text, PRIMARY KEY (trail, source));
INSERT INTO link VALUES
  ('bows', 'start', 'web/1', 'Where the question came up'),
  ('bows', 'web/1', 'web/2', 'Is it the material?'),
  ('bows', 'web/2', 'mail/work/1', 'Measured'),
  ('bows', 'mail/work/1', 'note/1', 'My answer');

\echo The trail, followed through the files as they are now
WITH RECURSIVE walk AS (
  SELECT 1 AS step, * FROM link WHERE trail = 'bows' AND source = 'start'
  UNION ALL
  SELECT step + 1, link.* FROM walk JOIN link ON link.trail = walk.trail AND link.source = walk.target
) CYCLE target SET is_loop USING path
SELECT step, address, title, remark FROM walk JOIN item ON address = target WHERE NOT is_loop ORDER BY step;
