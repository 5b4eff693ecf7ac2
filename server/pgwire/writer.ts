import type { Socket } from 'node:net';
import type { Env } from '../../catalog/env.ts';
import { type ErrorFields, unsupported } from '../../catalog/errors.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { ResultColumn } from '../../engine/session/result.ts';
import { ByteWriter, NO_BYTES } from '../../storage/byte-writer.ts';
import { send } from '../host/sockets.ts';

/** Room for all that gathers before a long answer is flushed. Pages that a short answer never touches cost nothing. */
const BUFFER_BYTES = 80 * 1024;
const MAX_SPARE = 64;
/** Buffers whose bytes have been sent, shared by all clients. */
const spare: Buffer[] = [];
/** A cached plan's columns are described again for each execution. */
const descriptions = new WeakMap<readonly ResultColumn[], Uint8Array>();

/** For each result column, 1 if the client wants it in binary. Absent means text. */
export type Formats = readonly number[];

const ERROR_FIELDS: readonly [code: string, field: keyof ErrorFields][] = [
  ['D', 'detail'],
  ['H', 'hint'],
  ['W', 'context'],
  ['s', 'schema'],
  ['t', 'table'],
  ['c', 'column'],
  ['d', 'dataType'],
  ['n', 'constraint'],
  ['R', 'routine'],
];

/** Gathers messages to a client, so that a whole answer can leave in one write. It holds no memory while idle. */
export class MessageWriter extends ByteWriter {
  /** The bytes of whole messages. One that was begun and never ended is dropped. */
  length = 0;
  /** Set if the client's encoding is not UTF-8. */
  encode: ((text: string) => Buffer) | undefined;

  /** False if the socket has had to keep some. */
  sendTo(socket: Socket): boolean {
    const whole = send(socket, this.buffer, this.length);
    if (whole && this.buffer.length === BUFFER_BYTES && spare.length < MAX_SPARE) spare.push(this.buffer);
    this.buffer = NO_BYTES;
    this.length = this.at = 0;
    return whole;
  }

  begin(type: string): this {
    this.at = this.length;
    return this.byte(type.charCodeAt(0)).int32(0);
  }

  end(): void {
    this.setInt32(this.length + 1, this.at - this.length - 1);
    this.length = this.at;
  }

  text(value: string): this {
    return this.encode ? this.bytes(this.encode(value)) : this.utf8(value);
  }

  string(value: string): this {
    return this.text(value).byte(0);
  }

  rowDescription(columns: readonly ResultColumn[], formats: Formats): void {
    const usual = !formats.includes(1) && !this.encode;
    const known = usual ? descriptions.get(columns) : undefined;
    const start = this.length;
    if (known) {
      this.at = start;
      this.length = this.bytes(known).at;
      return;
    }
    this.begin('T').int16(columns.length);
    for (const [i, { name, type, typmod = -1, origin }] of columns.entries()) {
      const shown = type.base ?? type;
      this.string(name)
        .int32(origin?.table ?? 0)
        .int16(origin?.column ?? 0);
      this.int32(shown.oid)
        .int16(shown.byteLength)
        .int32(typmod)
        .int16(formats[i] ?? 0);
    }
    this.end();
    if (usual) descriptions.set(columns, new Uint8Array(this.buffer.subarray(start, this.length)));
  }

  dataRow(env: Env, columns: readonly ResultColumn[], formats: Formats, row: Row): void {
    this.begin('D').int16(columns.length).values(env, columns, formats, row).end();
  }

  values(env: Env, columns: readonly ResultColumn[], formats: Formats, row: Row): this {
    for (let i = 0; i < columns.length; i++) {
      const value = row[i] ?? null;
      const { type } = columns[i] as ResultColumn;
      this.int32(-1);
      if (value === null) continue;
      const start = this.at;
      if (formats.length > 0 && formats[i] === 1 && type.category !== 'S') {
        if (!type.binary) throw unsupported(`binary output of type ${type.displayName}`);
        this.bytes(type.binary.write(value, env));
      } else if (this.encode) this.text(type.format(value, env));
      else this.formatted(type, value, env);
      this.setInt32(start - 4, this.at - start);
    }
    return this;
  }

  /** An ErrorResponse or a NoticeResponse. `sql` is the text that the location points into. */
  report(severity: string, code: string, message: string, fields: ErrorFields, sql?: string): void {
    this.begin(severity === 'ERROR' || severity === 'FATAL' ? 'E' : 'N');
    const field = (tag: string, value: unknown) =>
      value !== undefined && this.lossyString(tag + String(value).replaceAll('\0', '\\0'));
    field('S', severity);
    field('V', severity);
    field('C', code);
    field('M', message);
    if (sql !== undefined && (fields.location ?? -1) >= 0)
      field('P', [...Buffer.from(sql).toString('utf8', 0, fields.location)].length + 1);
    for (const [tag, name] of ERROR_FIELDS) field(tag, fields[name]);
    this.byte(0).end();
  }

  /** An error or a notification must reach the client even if its encoding cannot hold all of it. */
  lossyString(value: string): this {
    try {
      return this.string(value);
    } catch {
      return this.string(value.replace(/[^\0-\x7f]/gu, '?'));
    }
  }

  protected override allocate(wanted: number): Buffer {
    const size = Math.max(BUFFER_BYTES, wanted);
    return (size === BUFFER_BYTES && spare.pop()) || Buffer.allocUnsafe(size);
  }
}
