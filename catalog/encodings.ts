// The encodings that a client or a COPY file may use. Stored text is always UTF-8.
import { isUtf8 } from 'node:buffer';
import iconv from 'iconv-lite';
import type { Env } from './env.ts';
import { SqlError, SqlState } from './errors.ts';

/** In the order of PostgreSQL's numbers for them. After a colon is the converter's name, where it differs. */
const ALL =
  `SQL_ASCII EUC_JP EUC_CN EUC_KR EUC_TW EUC_JIS_2004 UTF8 MULE_INTERNAL LATIN1 LATIN2 LATIN3 LATIN4 LATIN5:none
  LATIN6 LATIN7 LATIN8 LATIN9 LATIN10 WIN1256 WIN1258 WIN866:cp866 WIN874 KOI8R WIN1251 WIN1252 ISO_8859_5 ISO_8859_6
  ISO_8859_7 ISO_8859_8 WIN1250 WIN1253 WIN1254 WIN1255 WIN1257 KOI8U SJIS BIG5 GBK UHC:cp949 GB18030 JOHAB
  SHIFT_JIS_2004`
    .split(/\s+/)
    .map((entry) => ({ name: entry.replace(/:.*/, ''), converter: entry.replace(/.*:/, '') }));

export const ENCODING_NAMES = ALL.map(({ name }) => name);

const plain = (name: string): string => name.toUpperCase().replace(/[^A-Z0-9]/g, '');
const ISO_LATIN = [1, 2, 3, 4, 9, 10, 13, 14, 15, 16];
const ALIASES: Readonly<Record<string, string>> = {
  UNICODE: 'UTF8',
  SHIFTJIS: 'SJIS',
  KOI8: 'KOI8R',
  ...Object.fromEntries(ISO_LATIN.map((part, i) => [`ISO8859${part}`, `LATIN${i + 1}`])),
};

/** PostgreSQL's name for an encoding, however it is spelled. */
export function encodingNamed(written: string): string | undefined {
  const wanted = plain(written).replace(/^WINDOWS/, 'WIN');
  return ALIASES[wanted] ?? ENCODING_NAMES.find((name) => plain(name) === wanted);
}

export interface Encoding {
  readonly name: string;
  decode(bytes: Buffer): string;
  /** Absent if text goes out as UTF-8. */
  readonly encode?: (text: string) => Buffer;
}

export function decodeUtf8(bytes: Buffer): string {
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw new SqlError(SqlState.characterNotInRepertoire, 'invalid byte sequence for encoding "UTF8"');
  }
  return bytes.toString();
}

export const UTF8: Encoding = { name: 'UTF8', decode: decodeUtf8 };

const LATIN1 = {
  decode: (bytes: Buffer) => bytes.toString('latin1'),
  encode: (text: string) => Buffer.from(text, 'latin1'),
};

/** Undefined for the few that have no converter. */
export function findEncoding(name: string | undefined): Encoding | undefined {
  if (name === 'UTF8' || name === 'SQL_ASCII') return UTF8;
  const converter = ALL.find((encoding) => encoding.name === name)?.converter;
  if (!name || !converter || !iconv.encodingExists(converter)) return undefined;
  // The library follows the web, where LATIN1 and LATIN5 mean the Windows code pages that extend them.
  const codec = name === 'LATIN1' ? LATIN1 : iconv;
  return {
    name,
    decode(bytes) {
      const text = codec.decode(bytes, converter);
      if (!text.includes('\ufffd') && !text.includes('\0')) return text;
      throw new SqlError(SqlState.characterNotInRepertoire, `invalid byte sequence for encoding "${name}"`);
    },
    encode(text) {
      const bytes = codec.encode(text, converter);
      if (codec.decode(bytes, converter) === text) return bytes;
      throw new SqlError(
        SqlState.untranslatableCharacter,
        `character in encoding "UTF8" has no equivalent in encoding "${name}"`,
      );
    },
  };
}

const clientEncoding = ({ settings }: Env): Encoding =>
  findEncoding(settings.changed.client_encoding ?? 'UTF8') ?? UTF8;

/** Text inside a value's binary form is in the client's encoding too. */
export const clientText = (bytes: Buffer, env: Env): string => clientEncoding(env).decode(bytes);
export const clientBytes = (text: string, env: Env): Buffer => clientEncoding(env).encode?.(text) ?? Buffer.from(text);
