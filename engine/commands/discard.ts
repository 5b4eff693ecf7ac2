import { forgetSequences } from '../sequences/values.ts';
import { defineDiscard, discard } from '../session/discard.ts';
import { defineCommand, refuseInBlock } from './command.ts';

defineDiscard('SEQUENCES', ({ session }) => forgetSequences(session));

defineCommand('DiscardStmt', {
  *run(statement, node) {
    const wanted = (node.target ?? 'DISCARD_ALL').slice('DISCARD_'.length);
    if (wanted === 'ALL') refuseInBlock(statement, 'DISCARD ALL');
    yield* discard(statement, wanted);
    return { tag: `DISCARD ${wanted}` };
  },
});
