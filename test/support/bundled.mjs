import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** Imports TypeScript as one bundle, which runs a good deal faster than the test runner's separate modules. */
export async function importBundled(url) {
  const bundle = new URL(`../../dist/soak-${path.basename(url.pathname, '.ts')}.js`, import.meta.url);
  await build({
    entryPoints: [fileURLToPath(url)],
    outfile: fileURLToPath(bundle),
    bundle: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
  });
  return import(bundle);
}
