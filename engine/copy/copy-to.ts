import type { Env } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { int2, int4 } from '../../catalog/types/integer.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { Stream, Task } from '../../storage/stream.ts';
import type { ResultColumn } from '../session/result.ts';
import type { CopySink } from './channel.ts';
import { BINARY_SIGNATURE, type CopyOptions, chosenAmong } from './options.ts';

interface RowWriter {
  readonly header?: string | Buffer;
  readonly trailer?: Buffer;
  row(row: Row): string | Buffer;
}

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
  const quoted: (text: string, force?: boolean) => string =
    options.format === 'csv' ? csvQuoter(options, columns.length === 1) : textQuoter(options);
  const ended = (line: string) => options.encoding.encode?.(`${line}\n`) ?? `${line}\n`;
  return {
    header: options.header ? ended(columns.map(({ name }) => quoted(name)).join(options.delimiter)) : undefined,
    row(row) {
      let line = '';
      for (let i = 0; i < columns.length; i++) {
        const value = row[i] ?? null;
        if (i > 0) line += options.delimiter;
        line += value === null ? options.null : quoted((columns[i] as ResultColumn).type.format(value, env), forced[i]);
      }
      return ended(line);
    },
  };
}

function binaryWriter(env: Env, columns: readonly ResultColumn[]): RowWriter {
  const codecs = columns.map(({ type }) => {
    if (type.binary) return type.binary;
    throw new SqlError(SqlState.undefinedFunction, `no binary output function available for type ${type.displayName}`);
  });
  const [short, long] = [int2, int4].map((type) => (value: number) => type.binary?.write(value, env) as Buffer) as [
    (value: number) => Buffer,
    (value: number) => Buffer,
  ];
  // Clients that read a message at a time expect the file's header in front of the first row.
  let lead = [BINARY_SIGNATURE, Buffer.alloc(8)];
  const start = (count: number) => {
    const parts = [...lead, short(count)];
    lead = [];
    return parts;
  };
  return {
    row(row) {
      const parts = start(columns.length);
      for (const [i, codec] of codecs.entries()) {
        const value = row[i] ?? null;
        const bytes = value === null ? undefined : codec.write(value, env);
        parts.push(long(bytes?.length ?? -1));
        if (bytes) parts.push(bytes);
      }
      return Buffer.concat(parts);
    },
    get trailer() {
      return Buffer.concat(start(-1));
    },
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
  if (writer.header !== undefined) yield* send(sink, writer.header);
  for (const item of rows) {
    if (item instanceof Promise) yield item;
    else {
      for (const row of item) {
        const pause = sink.write(writer.row(row));
        if (pause) yield pause;
      }
      count += item.length;
    }
  }
  const { trailer } = writer;
  if (trailer) yield* send(sink, trailer);
  yield* sink.finish();
  return count;
}

function* send(sink: CopySink, data: string | Buffer): Task<void> {
  const pause = sink.write(data);
  if (pause) yield pause;
}
