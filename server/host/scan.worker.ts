// A helper thread for large scans. It answers each task with one message, once it is free again.
import { parentPort, workerData } from 'node:worker_threads';
import '../../engine/index.ts';
import { help } from '../../engine/threads/helper.ts';
import { realHost } from './index.ts';

const host = realHost(workerData.folder, 'helper', workerData.level);

parentPort?.on('message', async ({ task, port }) => {
  await help(host, task, port);
  parentPort?.postMessage(null);
});
