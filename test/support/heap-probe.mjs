// Loaded into a server with `--import` and `--expose-gc`. On SIGUSR2 it writes the size of its live heap to a file.
import fs from 'node:fs';
import path from 'node:path';

process.on('SIGUSR2', () => {
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  fs.writeFileSync(path.join(process.env.HEAP_PROBE_FOLDER, `heap-${process.pid}`), String(heapUsed + external));
});
