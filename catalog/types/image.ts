import type { Env } from '../env.ts';
import { Settings } from '../settings.ts';
import type { Datum, SqlType } from './type.ts';

const DEFAULTS = new Settings();

/** A value as bytes that do not depend on the client's encoding. */
export const imageOf = (type: SqlType, value: Datum, env: Env): Buffer =>
  type.binary?.write(value, { ...env, catalog: env.catalog, settings: DEFAULTS }) ??
  Buffer.from(type.format(value, env));
