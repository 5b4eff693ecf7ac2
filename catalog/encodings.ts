// The encodings that a client or a COPY file may use. Stored text is always UTF-8.
import { isUtf8 } from 'node:buffer';
import iconv from 'iconv-lite';
import type { Env } from './env.ts';
import { SqlError, SqlState } from './errors.ts';

/** In the order of PostgreSQL's numbers for them. After a colon is the converter's name, where it differs. */
const ALL = `SQL_ASCII EUC_JP EUC_CN EUC_KR EUC_TW EUC_JIS_2004 UTF8 MULE_INTERNAL LATIN1 LATIN2 LATIN3 LATIN4 LATIN5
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

const invalidBytes = (name: string) =>
  new SqlError(SqlState.characterNotInRepertoire, `invalid byte sequence for encoding "${name}"`);
const untranslatable = (from: string, to: string) =>
  new SqlError(
    SqlState.untranslatableCharacter,
    `character in encoding "${from}" has no equivalent in encoding "${to}"`,
  );

/** What PostgreSQL takes a byte for, or 0. The library follows the web, which fills gaps and merges some encodings. */
function characterOf(byte: number, name: string, converter: string): number {
  if (byte < 0xa0 && /^(LATIN|ISO)/.test(name)) return byte;
  const isBoxDrawing = name === 'KOI8U' && (byte === 0xae || byte === 0xbe);
  const code = iconv.decode(Buffer.of(byte), isBoxDrawing ? 'KOI8R' : converter).charCodeAt(0);
  return code === 0xfffd || (code >= 0x80 && code < 0xa0) || (name === 'WIN1255' && byte === 0xca) ? 0 : code;
}

function singleByte(name: string, converter: string): Encoding {
  const characters = Uint16Array.from({ length: 256 }, (_, byte) => characterOf(byte, name, converter));
  const bytesOf = new Uint8Array(2 ** 16);
  for (const [byte, code] of characters.entries()) if (code !== 0) bytesOf[code] = byte;
  return {
    name,
    decode(bytes) {
      const units = Buffer.allocUnsafe(2 * bytes.length);
      for (let i = 0; i < bytes.length; i++) {
        const code = characters[bytes[i] as number] as number;
        if (code === 0) throw bytes[i] === 0 ? invalidBytes(name) : untranslatable(name, 'UTF8');
        units[2 * i] = code;
        units[2 * i + 1] = code >> 8;
      }
      return units.toString('utf16le');
    },
    encode(text) {
      const bytes = Buffer.allocUnsafe(text.length);
      for (let i = 0; i < text.length; i++) {
        bytes[i] = bytesOf[text.charCodeAt(i)] as number;
        if (bytes[i] === 0 && text[i] !== '\0') throw untranslatable('UTF8', name);
      }
      return bytes;
    },
  };
}

const multiByte = (name: string, converter: string): Encoding => ({
  name,
  decode(bytes) {
    const text = iconv.decode(bytes, converter);
    if (text.includes('\ufffd') || text.includes('\0')) throw invalidBytes(name);
    return text;
  },
  encode(text) {
    const bytes = iconv.encode(text, converter);
    if (iconv.decode(bytes, converter) !== text) throw untranslatable('UTF8', name);
    return bytes;
  },
});

export const isSingleByte = (name: string): boolean => /^(LATIN|ISO|WIN|KOI)/.test(name);

const made = new Map([
  ['UTF8', UTF8],
  ['SQL_ASCII', UTF8],
]);

/** Undefined for the few that have no converter. */
export function findEncoding(name = ''): Encoding | undefined {
  if (!made.has(name)) {
    const converter = ALL.find((encoding) => encoding.name === name)?.converter;
    if (!converter || !iconv.encodingExists(converter)) return undefined;
    made.set(name, (isSingleByte(name) ? singleByte : multiByte)(name, converter));
  }
  return made.get(name);
}

const clientEncoding = ({ settings }: Env): Encoding =>
  findEncoding(settings.changed.client_encoding ?? 'UTF8') ?? UTF8;

/** Text inside a value's binary form is in the client's encoding too. */
export const clientText = (bytes: Buffer, env: Env): string => clientEncoding(env).decode(bytes);
export const clientBytes = (text: string, env: Env): Buffer => clientEncoding(env).encode?.(text) ?? Buffer.from(text);
