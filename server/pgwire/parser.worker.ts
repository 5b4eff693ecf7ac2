// Parses one huge statement. The thread then ends, which is the only way to free the parser's memory.
import { parentPort, workerData } from 'node:worker_threads';
import { SqlError } from '../../catalog/errors.ts';
import { loadParser, parse } from '../../engine/sql/parse.ts';
import type { ParsedInPieces } from './large-statements.ts';

const PIECE_ITEMS = 256;

function inPieces(sql: string): ParsedInPieces {
  const lists: string[][] = [];
  function cutLongLists(_: string, value: unknown): unknown {
    if (!Array.isArray(value) || value.length <= PIECE_ITEMS) return value;
    const pieces: string[] = [];
    for (let start = 0; start < value.length; start += PIECE_ITEMS)
      pieces.push(JSON.stringify(value.slice(start, start + PIECE_ITEMS), cutLongLists));
    return { $list: lists.push(pieces) - 1 };
  }
  try {
    return { tree: JSON.stringify(parse(sql), cutLongLists), lists };
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    return { code: error.code, message: error.message, fields: error.fields };
  }
}

await loadParser();
parentPort?.postMessage(inPieces(workerData));
