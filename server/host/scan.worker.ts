// A helper thread for large scans and long calls. It answers each task with one message, once it is free again.
import { parentPort, workerData } from 'node:worker_threads';
import '../../engine/index.ts';
import { guardHeap } from '../../engine/resources/heap-guard.ts';
import { help } from '../../engine/threads/helper.ts';
import { realHeap } from './heap.ts';
import { realHost } from './index.ts';

guardHeap(realHeap);
const host = { ...realHost(workerData.folder, 'helper', workerData.level), threads: undefined };

parentPort?.on('message', async ({ task, port }) => {
  await help(host, task, port);
  parentPort?.postMessage(null);
});
