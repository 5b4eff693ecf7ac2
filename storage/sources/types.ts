// The types that sources know, and the conditions under which they read and write them as text.
import type { Env } from '../../catalog/env.ts';
import { Catalog } from '../../catalog/schema/catalog.ts';
import { Settings } from '../../catalog/settings.ts';
import type { TypeId } from '../../catalog/types/type.ts';

export const TYPE = {
  bool: 16,
  bytea: 17,
  int8: 20,
  int2: 21,
  int4: 23,
  text: 25,
  json: 114,
  float4: 700,
  float8: 701,
  bpchar: 1042,
  varchar: 1043,
  date: 1082,
  time: 1083,
  timestamp: 1114,
  timestamptz: 1184,
  interval: 1186,
  numeric: 1700,
  uuid: 2950,
  jsonb: 3802,
} as const;

export const isInteger = (type: TypeId): boolean => type === TYPE.int8 || type === TYPE.int4 || type === TYPE.int2;
export const isText = (type: TypeId): boolean => type === TYPE.text || type === TYPE.varchar;
export const isTime = (type: TypeId): boolean =>
  type === TYPE.timestamp || type === TYPE.timestamptz || type === TYPE.date;

/** UTC, ISO dates and exact floats, whatever the session has set. */
export const NEUTRAL: Env = {
  catalog: Catalog.empty,
  database: 0,
  user: 0,
  settings: new Settings(),
  transactionTime: 0,
  statementTime: 0,
};

/** Stands in a row to be written for a column that takes the source's own default. No text holds a NUL. */
export const SOURCE_DEFAULT = '\0default';
