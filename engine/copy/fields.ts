// Splits one line of COPY's text or CSV into its fields, where null is the NULL marker.
import { decodeUtf8 } from '../../catalog/encodings.ts';
import { badFormat, type CopyOptions } from './options.ts';

export type Fields = (string | null)[];

export function plainFields(line: string, { delimiter, null: marker }: CopyOptions): Fields {
  const fields: Fields = [];
  for (let start = 0; ; ) {
    const end = line.indexOf(delimiter, start);
    const field = end < 0 ? line.slice(start) : line.slice(start, end);
    fields.push(field === marker ? null : field);
    if (end < 0) return fields;
    start = end + 1;
  }
}

const CONTROLS: Readonly<Record<string, string>> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };
const BYTE = /\\([0-7]{1,3})|\\x([\da-fA-F]{1,2})/g;
const ESCAPE = /((?:\\[0-7]{1,3}|\\x[\da-fA-F]{1,2})+)|\\(.?)/gs;

function unescaped(_: string, bytes: string | undefined, character: string): string {
  if (!bytes) return CONTROLS[character] ?? character;
  const values = Array.from(bytes.matchAll(BYTE), ([, octal, hex = '']) =>
    octal ? Number.parseInt(octal, 8) : Number.parseInt(hex, 16),
  );
  return decodeUtf8(Buffer.from(values));
}

export function textFields(line: string, options: CopyOptions): Fields {
  const delimiter = options.delimiter.charCodeAt(0);
  const fields: Fields = [];
  let start = 0;
  let escaped = false;
  for (let i = 0; i <= line.length; i++) {
    const code = i < line.length ? line.charCodeAt(i) : delimiter;
    if (code === 92) {
      escaped = true;
      if (i + 1 < line.length) i++;
    } else if (code === delimiter) {
      const raw = line.slice(start, i);
      fields.push(raw === options.null ? null : escaped ? raw.replace(ESCAPE, unescaped) : raw);
      start = i + 1;
      escaped = false;
    }
  }
  return fields;
}

export function csvFields(line: string, options: CopyOptions): Fields {
  const delimiter = options.delimiter.charCodeAt(0);
  const quote = options.quote.charCodeAt(0);
  const escaper = options.escape.charCodeAt(0);
  const fields: Fields = [];
  let field = '';
  let start = 0;
  let inQuotes = false;
  let sawQuote = false;
  for (let i = 0; i < line.length; i++) {
    const code = line.charCodeAt(i);
    if (inQuotes && code === escaper && (line.charCodeAt(i + 1) === quote || line.charCodeAt(i + 1) === escaper)) {
      field += line.slice(start, i);
      start = ++i;
    } else if (code === quote) {
      field += line.slice(start, i);
      start = i + 1;
      inQuotes = !inQuotes;
      sawQuote = true;
    } else if (code === delimiter && !inQuotes) {
      field += line.slice(start, i);
      fields.push(!sawQuote && field === options.null ? null : field);
      field = '';
      start = i + 1;
      sawQuote = false;
    }
  }
  if (inQuotes)
    throw badFormat(
      'unterminated CSV quoted field',
      'A field that holds a quote must be quoted, with that quote doubled.',
    );
  field += line.slice(start);
  fields.push(!sawQuote && field === options.null ? null : field);
  return fields;
}
