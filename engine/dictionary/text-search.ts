import { SqlError, SqlState } from '../../catalog/errors.ts';
import { CONFIGURATIONS } from '../../catalog/search/words.ts';
import { defineNaming, regconfig } from '../../catalog/types/reg.ts';
import { nameParts } from './object-names.ts';

defineNaming(regconfig, {
  find(written) {
    const [name, schema = 'pg_catalog'] = nameParts(written).toReversed();
    const found = schema === 'pg_catalog' && [...CONFIGURATIONS].find(([, known]) => known === name);
    if (found) return found[0];
    throw new SqlError(SqlState.undefinedObject, `text search configuration "${written}" does not exist`, {
      hint: `The configurations are ${[...CONFIGURATIONS.values()].join(' and ')}.`,
    });
  },
  describe: (oid) => CONFIGURATIONS.get(oid),
});
