// Writes the SQLite files that tenants.sql and memex.sql read, as other programs might have left them.
// Usage: node examples/make-files.mjs FOLDER
import fs from 'node:fs';
import path from 'node:path';
import Database from 'better-sqlite3';

const INVOICE = 'CREATE TABLE invoice (id INTEGER PRIMARY KEY, issued DATE, amount NUMERIC(8,2), paid BOOLEAN)';
const MESSAGE = 'CREATE TABLE message (id INTEGER PRIMARY KEY, sent DATETIME, subject TEXT, body TEXT)';

const FILES = {
  'tenants/bakery.db': `${INVOICE}; INSERT INTO invoice VALUES
    (1, '2026-01-12', 120.50, 1), (2, '2026-02-03', 80, 1), (3, '2026-02-20', 45.25, 0)`,
  'tenants/garage.db': `${INVOICE}; INSERT INTO invoice VALUES
    (1, '2026-01-05', 900, 1), (2, '2026-01-28', 310, 0), (3, '2026-02-14', 1500, 0)`,
  // This tenant runs a newer version of the application, with a further column.
  'tenants/florist.db': `${INVOICE}; ALTER TABLE invoice ADD note TEXT; INSERT INTO invoice VALUES
    (1, '2026-02-13', 640, 1, 'roses')`,

  'mail/home.db': `${MESSAGE}; INSERT INTO message VALUES
    (1, '2026-03-02 18:10', 'Archery club', 'Bring the Turkish bow on Saturday.'),
    (2, '2026-03-04 08:00', 'Boiler', 'The engineer comes at nine.')`,
  'mail/work.db': `${MESSAGE}; INSERT INTO message VALUES
    (1, '2026-03-03 11:30', 'Test results', 'Horn and sinew store more energy than yew, as in composite bows.')`,
  'notes.db': `CREATE TABLE note (id INTEGER PRIMARY KEY, edited DATETIME, title TEXT, text TEXT); INSERT INTO note VALUES
    (1, '2026-03-05T21:00:00', 'Why the short bow won', 'A short bow can be drawn on horseback. Check the elasticity.'),
    (2, '2026-03-06T07:45:00', 'Shopping', 'Elbow macaroni, a bowl.')`,
  // A browser keeps its times as seconds since 1970.
  'history.db': `CREATE TABLE visit (id INTEGER PRIMARY KEY, at DATETIME, title TEXT, url TEXT); INSERT INTO visit VALUES
    (1, 1772355600, 'Bows of the Crusades', 'https://example.org/crusades'),
    (2, 1772442000, 'Elasticity of natural materials', 'https://example.org/elasticity')`,
};

for (const [name, sql] of Object.entries(FILES)) {
  const file = path.join(process.argv[2] ?? '.', name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  new Database(file).exec(sql).close();
}
