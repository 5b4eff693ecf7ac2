import { SqlError, SqlState } from '../../catalog/errors.ts';
import { fn } from '../../catalog/functions/function.ts';
import { UNACCENT_DICTIONARY } from '../../catalog/functions/unaccent.ts';
import { extensionNamed } from '../../catalog/schema/names.ts';
import { CONFIGURATIONS, lexemeOf } from '../../catalog/search/words.ts';
import { arrayOf, arrayType } from '../../catalog/types/array.ts';
import { defineNaming, regconfig, regdictionary } from '../../catalog/types/reg.ts';
import { text } from '../../catalog/types/text.ts';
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

// Each configuration has one dictionary, which here has the same OID.
const dictionaryName = (configuration: string) =>
  configuration === 'simple' ? configuration : `${configuration}_stem`;

defineNaming(regdictionary, {
  find(written, env) {
    const name = nameParts(written).at(-1);
    if (name === 'unaccent' && extensionNamed(env, name)) return UNACCENT_DICTIONARY;
    const found = [...CONFIGURATIONS].find(([, known]) => dictionaryName(known) === name);
    if (found) return found[0];
    throw new SqlError(SqlState.undefinedObject, `text search dictionary "${written}" does not exist`);
  },
  describe(oid) {
    const configuration = CONFIGURATIONS.get(oid);
    return oid === UNACCENT_DICTIONARY ? 'unaccent' : configuration && dictionaryName(configuration);
  },
});

fn('ts_lexize', [regdictionary, text], arrayType(text), (dictionary, word) => {
  const lexeme = lexemeOf({ kind: 'word', text: word }, dictionary);
  return arrayOf(lexeme ? [lexeme] : []);
});
