// What the SQL standard asks a server to say about itself.
import type { SystemRow } from '../../../catalog/schema/builtins.ts';
import { catalogRows, columnsOfView } from '../define.ts';

/** Each line is a row, with `|` between its cells. Cells that are empty or left out are NULL. */
function fixedRows(name: string, lines: string): void {
  const columns = Object.entries(columnsOfView(name));
  catalogRows(name, (env) =>
    lines
      .trim()
      .split('\n')
      .map((line): SystemRow => {
        const cells = line.split('|');
        return Object.fromEntries(
          columns.map(([column, type], i) => [column, cells[i] ? type.parse(cells[i], env) : null]),
        );
      }),
  );
}

fixedRows(
  'sql_implementation_info',
  `
10003|CATALOG NAME||Y
10004|COLLATING SEQUENCE||ucs_basic
23|CURSOR COMMIT BEHAVIOR|1||a commit closes cursors and keeps prepared statements
17|DBMS NAME||PostgreSQL|Skerry answers as PostgreSQL does
26|DEFAULT TRANSACTION ISOLATION|2||READ COMMITTED
28|IDENTIFIER CASE|3||quoted names keep their case
85|NULL COLLATION|0||NULL sorts above other values
46|TRANSACTION CAPABLE|2||changes of both data and schema`,
);

fixedRows(
  'sql_sizing',
  `
34|MAXIMUM CATALOG NAME LENGTH|63|in bytes
30|MAXIMUM COLUMN NAME LENGTH|63|in bytes
100|MAXIMUM COLUMNS IN SELECT|1664
101|MAXIMUM COLUMNS IN TABLE|1600
31|MAXIMUM CURSOR NAME LENGTH|63|in bytes
10005|MAXIMUM IDENTIFIER LENGTH|63|in bytes
32|MAXIMUM SCHEMA NAME LENGTH|63|in bytes
35|MAXIMUM TABLE NAME LENGTH|63|in bytes
107|MAXIMUM USER NAME LENGTH|63|in bytes`,
);

// Skerry claims conformance to no whole part, and to no listed feature, so `sql_features` has no rows.
fixedRows(
  'sql_parts',
  `
1|Framework (SQL/Framework)|NO
2|Foundation (SQL/Foundation)|NO
3|Call-Level Interface (SQL/CLI)|NO
4|Persistent Stored Modules (SQL/PSM)|NO
9|Management of External Data (SQL/MED)|NO
10|Object Language Bindings (SQL/OLB)|NO
11|Information and Definition Schema (SQL/Schemata)|NO
13|Routines and Types Using the Java Programming Language (SQL/JRT)|NO
14|XML-Related Specifications (SQL/XML)|NO
15|Multi-Dimensional Arrays (SQL/MDA)|NO`,
);
