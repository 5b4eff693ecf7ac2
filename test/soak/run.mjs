// `npm run soak` runs every long test in this folder, and `npm run soak -- NAME...` some.
import { readdirSync } from 'node:fs';

const all = readdirSync(new URL('.', import.meta.url)).flatMap((file) => /^(?!run\.)(.*)\.mjs$/.exec(file)?.[1] ?? []);

for (const name of process.argv.length > 2 ? process.argv.slice(2) : all) await import(`./${name}.mjs`);
