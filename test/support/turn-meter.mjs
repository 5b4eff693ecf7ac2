// Preloaded into a node: notes each long stretch for which its main thread gave no other work a turn. It counts CPU
// time, so a busy machine does not lengthen it.
import fs from 'node:fs';
import { isMainThread } from 'node:worker_threads';

const cpuMs = () => Number.parseInt(fs.readFileSync('/proc/thread-self/schedstat', 'latin1'), 10) / 1e6;

if (isMainThread) {
  let last = cpuMs();
  setInterval(() => {
    const now = cpuMs();
    if (now - last > 15) fs.appendFileSync(process.env.TURN_LOG, `${Math.round(now - last)}\n`);
    last = now;
  }, 5).unref();
}
