// Bundles the command, each `*.worker.ts` and the console's page into dist/. Types are checked apart, by `npm run types`.
import { readdirSync, rmSync } from 'node:fs';
import path from 'node:path';
import { build } from 'esbuild';

const workers = ['server', 'engine', 'storage'].flatMap((folder) =>
  readdirSync(folder, { recursive: true })
    .filter((file) => file.endsWith('.worker.ts'))
    .map((file) => ({ in: path.join(folder, file), out: path.basename(file, '.ts') })),
);

rmSync('dist', { recursive: true, force: true });
await build({
  entryPoints: [{ in: 'server/cli/main.ts', out: 'skerry' }, ...workers],
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  packages: 'external',
  sourcemap: true,
  logLevel: 'warning',
});
await build({
  entryPoints: ['main.ts', 'index.html', 'style.css', 'icon.svg'].map((file) => `server/console/page/${file}`),
  outdir: 'dist/console',
  bundle: true,
  format: 'esm',
  loader: { '.html': 'copy', '.css': 'copy', '.svg': 'copy' },
  logLevel: 'warning',
});
