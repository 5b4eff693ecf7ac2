import type { Env } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { ByteWriter } from '../../storage/byte-writer.ts';
import type { Stream, Task } from '../../storage/stream.ts';
import type { ResultColumn } from '../session/result.ts';
import type { CopySink } from './channel.ts';
import { BINARY_SIGNATURE, type CopyOptions, chosenAmong } from './options.ts';

interface RowWriter {
  header?(out: ByteWriter): void;
  row(out: ByteWriter, row: Row): void;
  trailer?(out: ByteWriter): void;
}

const NEWLINE = 10;
const ESCAPES: Readonly<Record<string, string>> = { '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't', '\v': 'v' };
const anyOf = (characters: string, flags = '') =>
  new RegExp(
    `[${[...characters].map((one) => `\\x${one.charCodeAt(0).toString(16).padStart(2, '0')}`).join('')}]`,
    flags,
  );

function textQuoter({ delimiter }: CopyOptions) {
  const characters = `\\${delimiter}${Object.keys(ESCAPES).join('')}`;
  const [some, every] = [anyOf(characters), anyOf(characters, 'g')];
  return (text: string) => (some.test(text) ? text.replace(every, (found) => `\\${ESCAPES[found] ?? found}`) : text);
}

function csvQuoter(options: CopyOptions, alone: boolean) {
  const { delimiter, quote } = options;
  const [needsQuotes, needsEscape] = [anyOf(`${delimiter}${quote}\r\n`), anyOf(quote + options.escape, 'g')];
  return (text: string, force?: boolean) =>
    force || text === options.null || needsQuotes.test(text) || (alone && text === '\\.')
      ? quote + text.replace(needsEscape, (found) => options.escape + found) + quote
      : text;
}

function textWriter(env: Env, columns: readonly ResultColumn[], options: CopyOptions, forced: boolean[]): RowWriter {
  const { delimiter, encoding } = options;
  const isCsv = options.format === 'csv';
  const quoted: (text: string, force?: boolean) => string = isCsv
    ? csvQuoter(options, columns.length === 1)
    : textQuoter(options);
  const isSpecial = new Uint8Array(256);
  for (const byte of Buffer.from(`\\${delimiter}${Object.keys(ESCAPES).join('')}${isCsv ? options.quote : ''}`))
    isSpecial[byte] = 1;
  const markerBytes = isCsv ? Buffer.byteLength(options.null) : -1;

  /** Nearly every field stands as it is, so it is written first, and written again if its bytes leave any doubt. */
  function mayNeedQuoting({ buffer, at }: ByteWriter, start: number): boolean {
    let found = 0;
    for (let i = start; i < at; i++) found |= isSpecial[buffer[i] as number] as number;
    return found !== 0 || at - start === markerBytes;
  }

  function rewrite(out: ByteWriter, start: number): string {
    const text = out.buffer.toString('utf8', start, out.at);
    out.at = start;
    return text;
  }

  function endLine(out: ByteWriter, start: number): void {
    out.byte(NEWLINE);
    if (encoding.encode) out.bytes(encoding.encode(rewrite(out, start)));
  }

  function header(out: ByteWriter): void {
    const start = out.at;
    endLine(out.utf8(columns.map(({ name }) => quoted(name)).join(delimiter)), start);
  }

  const separator = delimiter.charCodeAt(0);
  return {
    header: options.header ? header : undefined,
    row(out, row) {
      const lineStart = out.at;
      for (let i = 0; i < columns.length; i++) {
        const value = row[i] ?? null;
        if (i > 0) out.byte(separator);
        const start = out.at;
        if (value === null) out.utf8(options.null);
        else if (mayNeedQuoting(out.formatted((columns[i] as ResultColumn).type, value, env), start) || forced[i])
          out.utf8(quoted(rewrite(out, start), forced[i]));
      }
      endLine(out, lineStart);
    },
  };
}

function binaryWriter(env: Env, columns: readonly ResultColumn[]): RowWriter {
  const codecs = columns.map(({ type }) => {
    if (type.binary) return type.binary;
    throw new SqlError(SqlState.undefinedFunction, `no binary output function available for type ${type.displayName}`);
  });
  // Clients that read a message at a time expect the file's header in front of the first row.
  let isFirst = true;
  const start = (out: ByteWriter, count: number) => {
    if (isFirst) out.bytes(BINARY_SIGNATURE).int32(0).int32(0);
    isFirst = false;
    out.int16(count);
  };
  return {
    row(out, row) {
      start(out, columns.length);
      for (const [i, codec] of codecs.entries()) {
        const value = row[i] ?? null;
        const bytes = value === null ? undefined : codec.write(value, env);
        out.int32(bytes?.length ?? -1);
        if (bytes) out.bytes(bytes);
      }
    },
    trailer: (out) => start(out, -1),
  };
}

/** `allNames` is every column that an option could have named. */
export function rowWriter(
  env: Env,
  columns: readonly ResultColumn[],
  options: CopyOptions,
  allNames?: string[],
): RowWriter {
  const names = columns.map(({ name }) => name);
  const forced = chosenAmong(options.forceQuote, 'FORCE_QUOTE', names, allNames);
  return options.format === 'binary' ? binaryWriter(env, columns) : textWriter(env, columns, options, forced);
}

/** Gives the number of rows. */
export function* copyTo(rows: Stream, writer: RowWriter, sink: CopySink): Task<number> {
  let count = 0;
  if (writer.header) yield* send(sink, writer.header);
  for (const item of rows) {
    if (item instanceof Promise) yield item;
    else {
      for (const row of item) {
        writer.row(sink.beginRow(), row);
        const pause = sink.endRow();
        if (pause) yield pause;
      }
      count += item.length;
    }
  }
  if (writer.trailer) yield* send(sink, writer.trailer);
  yield* sink.finish();
  return count;
}

function* send(sink: CopySink, write: (out: ByteWriter) => void): Task<void> {
  write(sink.beginRow());
  const pause = sink.endRow();
  if (pause) yield pause;
}
