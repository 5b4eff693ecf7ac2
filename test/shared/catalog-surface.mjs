// Every relation, function, type and setting that acceptance/catalog-surface.md lists is there.
import fs from 'node:fs';
import path from 'node:path';

const PROBES = {
  Relations: (name) => `SELECT * FROM ${name}`,
  Functions: (name) =>
    /^[A-Z]/.test(name)
      ? `SELECT ${name}`
      : `SELECT 1 / count(*) FROM pg_proc WHERE proname = '${name.split('.').at(-1)}'`,
  Casts: (name) => `SELECT NULL::${name}`,
  'Settings that are set or read': (name) => `SHOW ${name}`,
};

export async function checkCatalogSurface(shared, server) {
  const client = await server.connect();
  const sections = fs.readFileSync(path.join(shared, 'acceptance/catalog-surface.md'), 'utf8').split('\n## ');
  const missing = [];
  let count = 0;
  for (const [title, probe] of Object.entries(PROBES)) {
    for (const [, name] of sections.find((section) => section.startsWith(title)).matchAll(/^- `(.*?)`/gm)) {
      await client.query(probe(name)).catch(() => missing.push(name));
      count++;
    }
  }
  await client.end();
  console.log(`acceptance/catalog-surface.md\n  ${count - missing.length} of ${count} are there ${missing.join(' ')}`);
  if (missing.length > 0) process.exitCode = 1;
}
