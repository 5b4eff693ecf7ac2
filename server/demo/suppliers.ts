// The suppliers and parts of CAC Document 170 (Center for Advanced Computation, University of Illinois), over three sites.
export const TABLES = [
  `CREATE TABLE supplier (supplier int PRIMARY KEY, name text, status int, city text)
  WITH (distribution = 'range(supplier)', bounds = '{20,40}', nodes = 'n2,n3,n1', copies = 2)`,
  `CREATE TABLE part (part int PRIMARY KEY, name text, color text, weight int)
  WITH (distribution = 'replicated')`,
  `CREATE TABLE supply (supplier int, part int, PRIMARY KEY (supplier, part))
  WITH (distribution = 'range(supplier)', bounds = '{20,30}', nodes = 'n1,n2,n3', copies = 1)`,
];

export const ROWS = `
  INSERT INTO supplier VALUES (10, 'Ajax', 9, 'Tuscola'), (20, 'Acme', 5, 'Arcola'), (30, 'Widget', 6, 'Mattoon'),
    (40, 'Bomad', 8, 'Urbana');
  INSERT INTO part VALUES (1234, 'widget', 'blue', 100), (1235, 'widget', 'green', 100), (1236, 'bolt', 'blue', 1),
    (1237, 'bolt', 'green', 1), (1238, 'nut', 'purple', 1), (1239, 'nut', 'blue', 1);
  INSERT INTO supply VALUES (10, 1234), (10, 1235), (10, 1238), (20, 1239), (20, 1237), (30, 1234), (30, 1235),
    (40, 1236), (40, 1238)`;
