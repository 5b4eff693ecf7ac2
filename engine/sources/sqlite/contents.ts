// What the files of a SQLite server hold.

import { SqlError, SqlState } from '../../../catalog/errors.ts';
import type { ForeignColumn, ForeignTable, Server } from '../../../catalog/schema/foreign.ts';
import { mergeTables } from '../../../storage/sources/sqlite/merge.ts';
import type { Findings, SurveyOptions } from '../../../storage/sources/sqlite/survey.ts';
import { type Task, wait } from '../../../storage/stream.ts';
import { Unreachable } from '../../cluster/channel.ts';
import { defineProcedure } from '../../cluster/procedure.ts';
import type { Statement } from '../../session/statement.ts';
import { type Location, locationsOf, lockTimeout } from '../servers.ts';
import type { Contents, Occasion } from '../wrapper.ts';
import { filesOf, workerFor } from './files.ts';
import { Site } from './site.ts';

const MAX_FILE_NOTICES = 20;

const surveyFiles = defineProcedure('source.survey', async (node, [location, options]: [Location, SurveyOptions]) => {
  const survey = node.service(Site).survey(location);
  await survey.update(options);
  return survey.findings();
});

export function* contentsOfFiles(statement: Statement, server: Server, occasion: Occasion): Task<Contents> {
  const scope = ({ follow: 'new', import: 'changed', refresh: 'all' } as const)[occasion];
  const files = { ...server.files };
  const found: Findings[] = [];
  let isPartial = false;
  for (const location of locationsOf(server)) {
    const known = files[location.node] ?? [];
    try {
      const findings = yield* wait(
        statement.node.call(location.node, surveyFiles, [location, { scope, timeoutMs: lockTimeout(statement) }]),
      );
      files[location.node] = [...new Set([...findings.files, ...(occasion === 'refresh' ? [] : known)])].sort();
      isPartial ||= findings.problems.length > 0 || files[location.node]?.length !== findings.files.length;
      found.push(findings);
    } catch (error) {
      if (!(error instanceof Unreachable) || occasion !== 'follow') throw error;
      isPartial = true;
    }
  }
  const problems = found.flatMap(({ problems }) => problems);
  if (occasion !== 'follow') {
    if (problems[0] && !server.files) throw new SqlError(SqlState.systemError, problems[0]);
    const remarks = [...problems, ...found.flatMap(({ empty }) => empty.map((file) => `${file} has no tables`))];
    if (found.every(({ files }) => files.length === 0))
      remarks.push(`no file matches ${locationsOf(server)[0]?.pattern}`);
    for (const remark of remarks.slice(0, MAX_FILE_NOTICES)) statement.notice(remark);
    if (remarks.length > MAX_FILE_NOTICES)
      statement.notice(`and so for ${remarks.length - MAX_FILE_NOTICES} more files`);
  }
  const tables = mergeTables(found.flatMap(({ tables }) => tables));
  return { tablesIn: () => tables, files: server.files && files, isPartial };
}

/** Learns how a SQLite column spells values of the type that a user has given it, so that writes can do the same. */
export function* withSpelling(statement: Statement, table: ForeignTable, column: ForeignColumn): Task<ForeignColumn> {
  const server = statement.catalog.get(table.server, 'server');
  const file = (yield* wait(filesOf(statement, server))).find(({ problem }) => !problem);
  if (!file || column.remoteName === undefined) return column;
  const request = {
    path: file.path,
    table: table.remoteName,
    column,
    timeoutMs: lockTimeout(statement),
    patient: true,
  };
  const spelling = yield* wait(
    workerFor(statement, server, file.node)
      .call('spelling', request)
      .catch(() => null),
  );
  return { ...column, spelling: spelling ?? undefined };
}
