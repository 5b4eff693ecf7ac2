-- A schema with one of everything, for psql's descriptions and for dumps.
CREATE SCHEMA audit;
CREATE EXTENSION pg_trgm SCHEMA audit;
CREATE TYPE status AS ENUM ('new', 'paid', 'it''s gone');
CREATE TYPE address AS (street text, zip varchar(10));
CREATE DOMAIN price AS numeric(10,2) DEFAULT 0 NOT NULL CHECK (VALUE >= 0);
CREATE SEQUENCE ticket START 100 INCREMENT 5 MAXVALUE 100000 CYCLE;

CREATE TABLE customer (
  id serial PRIMARY KEY,
  mail varchar(80) NOT NULL UNIQUE,
  "Full Name" text DEFAULT 'nobody',
  home address,
  tags text[] DEFAULT '{}',
  profile jsonb,
  photo bytea,
  joined timestamptz DEFAULT now(),
  gone int
);
ALTER TABLE customer DROP COLUMN gone;
COMMENT ON TABLE customer IS 'People who buy';
COMMENT ON COLUMN customer.mail IS 'In lower case';
CREATE UNIQUE INDEX customer_lower ON customer (lower("Full Name")) WHERE profile IS NOT NULL;
CREATE INDEX customer_search ON customer USING gin (lower("Full Name") audit.gin_trgm_ops, tags, profile jsonb_path_ops);

CREATE TABLE purchase (
  id bigint GENERATED ALWAYS AS IDENTITY (START WITH 10) PRIMARY KEY,
  customer int NOT NULL REFERENCES customer ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
  ticket int DEFAULT nextval('ticket'),
  state status DEFAULT 'new',
  cost price,
  quantity int CONSTRAINT some_quantity CHECK (quantity > 0 AND quantity < 1000),
  twice int GENERATED ALWAYS AS (quantity * 2) STORED
);
CREATE INDEX purchase_recent ON purchase (customer, id DESC) INCLUDE (state);

CREATE TABLE audit.change (day date NOT NULL, purchase bigint, note text) PARTITION BY RANGE (day);
CREATE TABLE audit.change_2026 PARTITION OF audit.change FOR VALUES FROM ('2026-01-01') TO ('2027-01-01');
CREATE TABLE audit.change_other PARTITION OF audit.change DEFAULT;
CREATE INDEX ON audit.change (purchase);

CREATE FUNCTION audit.record() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO audit.change VALUES ('2026-05-01', NEW.id, TG_ARGV[0] || NEW.state);
  RETURN NEW;
END $$;
CREATE TRIGGER purchase_audit AFTER INSERT OR UPDATE OF state ON purchase
  FOR EACH ROW WHEN (NEW.quantity > 1) EXECUTE FUNCTION audit.record('now ');

CREATE FUNCTION spent(who int, least_cost numeric DEFAULT 0) RETURNS numeric LANGUAGE sql STABLE STRICT
  AS 'SELECT sum(cost) FROM public.purchase WHERE customer = who AND cost >= least_cost';
CREATE FUNCTION states() RETURNS TABLE (state status, n bigint) LANGUAGE sql SET search_path = public
  AS 'SELECT state, count(*) FROM purchase GROUP BY 1';
CREATE FUNCTION halve(x int) RETURNS int IMMUTABLE RETURN x / 2;
CREATE PROCEDURE pay(INOUT which bigint) LANGUAGE plpgsql AS $$ BEGIN UPDATE public.purchase SET state = 'paid' WHERE id = which; END $$;

CREATE VIEW spending AS
  SELECT c.mail, count(p.id) AS purchases, spent(c.id) AS total
  FROM customer c LEFT JOIN purchase p ON p.customer = c.id GROUP BY c.id;
CREATE VIEW big_spender WITH (security_barrier) AS SELECT mail FROM spending WHERE total > 10.5;
CREATE VIEW namesake AS SELECT id FROM customer WHERE "Full Name" OPERATOR(audit.%) 'ada';
CREATE MATERIALIZED VIEW by_state AS SELECT state, sum(quantity) AS quantity FROM purchase GROUP BY state;

ALTER TABLE customer ENABLE ROW LEVEL SECURITY;
CREATE POLICY themselves ON customer USING ("Full Name" = current_user) WITH CHECK (id > 0);
ALTER TABLE audit.change ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY of_purchases ON audit.change AS RESTRICTIVE FOR SELECT TO postgres
  USING (EXISTS (SELECT p.id FROM purchase p WHERE p.id = change.purchase));

GRANT USAGE ON SCHEMA audit TO PUBLIC;
GRANT SELECT ON spending TO PUBLIC;
GRANT SELECT (id, mail) ON customer TO PUBLIC;
REVOKE EXECUTE ON FUNCTION halve FROM PUBLIC;

INSERT INTO customer (mail, "Full Name", home, tags, profile, photo, joined) VALUES
  ('ada@example.com', E'Ada\t"L"\\\n', ('1 Main St', '12345'), '{a,"b c"}', '{"vip": true}', '\x00ff', '2026-01-01 10:00+02'),
  ('zoë@example.com', NULL, NULL, DEFAULT, NULL, NULL, 'infinity');
INSERT INTO purchase (customer, state, cost, quantity) VALUES (1, 'paid', 12.5, 2), (1, 'it''s gone', 1, 3), (2, DEFAULT, DEFAULT, 1);
REFRESH MATERIALIZED VIEW by_state;
