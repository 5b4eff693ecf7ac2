CREATE TYPE size AS (width int, height int);
CREATE TABLE item (id int, tags text[], size size, price numeric, currency text);
CREATE TABLE offer (item int, amount numeric, code text);
CREATE TABLE tally (name text PRIMARY KEY, hits int);
INSERT INTO item (id) VALUES (1);
