// A node that cannot reach the system store still reads attached sources, by the definitions that it last had.
import type { Row } from '../../catalog/types/type.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { somePlan } from '../algebra/walk.ts';
import { Unreachable } from '../cluster/channel.ts';
import type { Node } from '../cluster/node.ts';
import { Snapshot } from '../cluster/snapshots.ts';
import { profileOf } from '../partial/profile.ts';
import type { Executable } from '../session/prepared.ts';
import type { Session } from '../session/session.ts';
import { Statement } from '../session/statement.ts';

/** False for a node that runs alone, and for a cluster with no sources. */
export const canWorkCutOff = (node: Node): boolean => !!node.lease && node.snapshots.catalog.all('server').length > 0;

/** A snapshot from `take` or, if the node is cut off and `suffices` says so, one that is good only for its catalog. */
export function* snapshotOrCached(
  node: Node,
  take: () => Snapshot | Promise<Snapshot>,
  suffices = (_: Snapshot) => true,
): Task<Snapshot> {
  if (!canWorkCutOff(node)) return yield* wait(take());
  const cached = new Snapshot(0, node.snapshots.catalog, []);
  if (!node.lease?.held && suffices(cached)) return cached;
  try {
    return yield* wait(take());
  } catch (error) {
    if (error instanceof Unreachable && suffices(cached)) return cached;
    throw error;
  }
}

function readsOnlySources(statement: Statement, executable: Executable, params: Row): boolean {
  const { catalog } = statement;
  const [{ bound, writes, relations }] = executable.resolve(statement, params);
  const isOutside = (oid: number) => {
    const relation = catalog.find(oid);
    return relation?.kind === 'foreignTable' || (relation?.kind === 'systemTable' && relation.name === 'last_result');
  };
  return (
    !writes &&
    somePlan(bound.plan, ({ kind }) => kind === 'scan') &&
    relations.every(isOutside) &&
    !profileOf(statement, bound.plan).callsRoutine
  );
}

/** Without `executable`, the statement is only for binding. */
export function* beginEvenIfCutOff(session: Session, executable?: Executable, params: Row = []): Task<Statement> {
  const { transaction, node } = session;
  const suffices = (cached: Snapshot) =>
    !executable ||
    (executable.isQuery && readsOnlySources(new Statement(session, transaction, cached), executable, params));
  return new Statement(session, transaction, yield* snapshotOrCached(node, () => transaction.takeSnapshot(), suffices));
}
