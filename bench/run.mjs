// `npm run bench` runs every benchmark, and `npm run bench -- NAME...` some. Each starts its own servers.
const ALL = [
  'lookups',
  'merge-join',
  'functions',
  'transactions',
  'cluster-transactions',
  'advice',
  'measurement',
  'bulk',
  'load',
  'shapes',
  'sources',
  'start',
  'tenfold',
  'text-search',
  'tpch',
  'wisconsin',
];

for (const name of process.argv.length > 2 ? process.argv.slice(2) : ALL) await import(`./${name}.mjs`);
