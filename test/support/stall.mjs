// Preloaded into a node: SIGUSR2 then keeps its main thread from doing anything for four and a half seconds.
import fs from 'node:fs';
import path from 'node:path';

process.on('SIGUSR2', () => {
  const data = process.argv.find((word) => word.startsWith('--data=')).slice('--data='.length);
  fs.writeFileSync(path.join(data, 'stalled'), '');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 4500);
});
