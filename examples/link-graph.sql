-- Three ways to mine a graph of links that is spread over the nodes.
--
--   skerry lab --nodes 3

-- A page's links lie beside the page, so joining the two moves no rows between nodes.
CREATE TABLE page (name text PRIMARY KEY, topic text, hub float8 DEFAULT 1, authority float8 DEFAULT 1)
  WITH (fragments = 3);
CREATE TABLE link (source text, target text, PRIMARY KEY (source, target))
  WITH (distribution = 'hash(source)', colocate_with = 'page');

INSERT INTO link SELECT source, unnest(targets::text[]) FROM (VALUES
  ('bird-list',  '{puffins, terns, gannets}'),
  ('seabirds',   '{puffins, terns, gannets, tides}'),
  ('island-log', '{puffins, terns, ferries}'),
  ('sailing',    '{tides, charts, ferries}'),
  ('harbour',    '{tides, charts, ferries}'),
  ('puffins',    '{terns}')
) AS links (source, targets);
INSERT INTO page (name) SELECT source FROM link UNION SELECT target FROM link;

-- HITS: a good authority has links from good hubs, and a good hub has links to good authorities.
DO $$ BEGIN
  FOR round IN 1..15 LOOP
    UPDATE page SET authority = (SELECT coalesce(sum(hub), 0) FROM link JOIN page p ON p.name = source WHERE target = page.name);
    UPDATE page SET hub = (SELECT coalesce(sum(authority), 0) FROM link JOIN page p ON p.name = target WHERE source = page.name);
    UPDATE page SET hub = hub / hubs, authority = authority / authorities
    FROM (SELECT max(hub) AS hubs, max(authority) AS authorities FROM page) best;
  END LOOP;
END $$;

\echo Hubs and authorities
SELECT name, hub::numeric(3, 2), authority::numeric(3, 2) FROM page WHERE greatest(hub, authority) > 0.7 ORDER BY 2 DESC, 3 DESC;

\echo Bipartite cores: two fans that both link to three centres are the seed of a community
SELECT ARRAY[a.source, b.source] AS fans, array_agg(target ORDER BY target) AS centres
FROM link a JOIN link b USING (target)
WHERE a.source < b.source
GROUP BY a.source, b.source
HAVING count(*) >= 3
ORDER BY fans;

-- Labelling: from two pages of known topic, each page in turn takes the commonest topic among its neighbours.
UPDATE page SET topic = CASE name WHEN 'puffins' THEN 'birds' WHEN 'charts' THEN 'boats' END;
CREATE VIEW neighbour (name, other) AS SELECT source, target FROM link UNION SELECT target, source FROM link;

DO $$ BEGIN
  LOOP
    UPDATE page SET topic = vote.topic
    FROM (SELECT n.name, mode() WITHIN GROUP (ORDER BY p.topic) AS topic
          FROM neighbour n JOIN page p ON p.name = n.other WHERE p.topic IS NOT NULL GROUP BY n.name) vote
    WHERE vote.name = page.name AND page.topic IS NULL;
    EXIT WHEN NOT FOUND;
  END LOOP;
END $$;

\echo Topics
SELECT topic, string_agg(name, ', ' ORDER BY name) AS pages FROM page GROUP BY topic ORDER BY topic;
