// The FunctionCall message, which runs one function by its OID.
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { inputTypes } from '../../catalog/schema/definitions.ts';
import { findRoutine } from '../../engine/pg-catalog/routines.ts';
import { qualified } from '../../engine/pg-catalog/sql-text.ts';
import { PlanCache } from '../../engine/session/plan-cache.ts';
import type { Session } from '../../engine/session/session.ts';
import { collect, type Task } from '../../storage/stream.ts';
import { readArguments } from './extended.ts';
import type { MessageReader } from './reader.ts';
import type { MessageWriter } from './writer.ts';

export function* callFunction(session: Session, body: MessageReader, out: MessageWriter): Task<void> {
  const oid = body.int32() >>> 0;
  const routine = findRoutine(session, oid);
  if (!routine) throw new SqlError(SqlState.undefinedFunction, `function with OID ${oid} does not exist`);
  if (routine.procedure || routine.returnsSet || routine.prokind)
    throw unsupported(`calling ${routine.name} with FunctionCall`);
  const types = inputTypes(routine);
  const args = readArguments(
    session,
    body,
    types.map((type) => session.catalog.type(type)),
  );
  const formats = [body.uint16()];
  const sql = `SELECT ${qualified(session, routine)}(${types.map((_, i) => `$${i + 1}`)})`;
  const result = yield* session.run(session.node.service(PlanCache).prepare(sql, types), args);
  try {
    const [row] = yield* collect(must(result.rows));
    if (session.block === 'implicit') yield* session.commit();
    out.begin('V').values(session, must(result.columns), formats, must(row)).end();
  } finally {
    result.close?.();
  }
}
