// Copies a database's write-ahead file into it and syncs both, away from the thread that serves clients.
import { parentPort } from 'node:worker_threads';
import Database from 'better-sqlite3';

parentPort?.on('message', (file: string) => {
  let db: Database.Database | undefined;
  try {
    db = new Database(file, { fileMustExist: true });
    db.pragma('synchronous = FULL');
    const [result] = db.pragma('wal_checkpoint(PASSIVE)') as [{ busy: number; log: number; checkpointed: number }];
    db.close();
    parentPort?.postMessage(result.busy === 0 && result.log === result.checkpointed);
  } catch (error) {
    const { code, message } = error as { code?: string; message: string };
    db?.close();
    parentPort?.postMessage({ code, message });
  }
});
