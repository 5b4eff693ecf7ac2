import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import { type PathCall, pathExists, pathItems } from '../json/path-query.ts';
import type { JsonPath } from '../json/path-syntax.ts';
import { JSON_NULL, type Json, objectOf } from '../json/value.ts';
import { bool } from '../types/boolean.ts';
import { jsonb } from '../types/json.ts';
import { jsonpath } from '../types/jsonpath.ts';
import { type Steps, stepwiseFn, stepwiseSetFn } from './stepwise.ts';

function* pathMatches(call: PathCall): Steps<boolean | null> {
  const [only, another] = yield* pathItems(call);
  if (another === undefined && typeof only === 'boolean') return only;
  if (call.silent || (another === undefined && only === JSON_NULL)) return null;
  throw new SqlError(SqlState.singletonSqlJsonItemRequired, 'single boolean result is expected');
}

function* firstItem(call: PathCall): Steps<Json | null> {
  return (yield* pathItems(call))[0] ?? null;
}

const NO_VARIABLES = objectOf([]);

for (const [symbol, body] of Object.entries({ '@?': pathExists, '@@': pathMatches })) {
  stepwiseFn(
    symbol,
    [jsonb, jsonpath],
    bool,
    (target, path, env) => body({ target, path, variables: NO_VARIABLES, silent: true, usesZone: false, env }),
    { kind: 'operator' },
  );
}

for (const usesZone of [false, true]) {
  const suffix = usesZone ? '_tz' : '';
  const args = [jsonb, jsonpath, jsonb, bool] as const;
  const options = {
    argNames: ['target', 'path', 'vars', 'silent'],
    defaults: ["'{}'", 'false'],
    volatility: usesZone ? 'stable' : 'immutable',
  } as const;
  const calling =
    <T>(body: (call: PathCall) => T) =>
    (target: Json, path: JsonPath, variables: Json, silent: boolean, env: Env) =>
      body({ target, path, variables, silent, usesZone, env });
  stepwiseFn(`jsonb_path_exists${suffix}`, args, bool, calling(pathExists), options);
  stepwiseFn(`jsonb_path_match${suffix}`, args, bool, calling(pathMatches), options);
  stepwiseSetFn(`jsonb_path_query${suffix}`, args, jsonb, calling(pathItems), options);
  stepwiseFn(`jsonb_path_query_array${suffix}`, args, jsonb, calling(pathItems), options);
  stepwiseFn(`jsonb_path_query_first${suffix}`, args, jsonb, calling(firstItem), options);
}
