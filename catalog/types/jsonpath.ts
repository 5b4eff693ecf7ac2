import { formatPath, type JsonPath, parsePath } from '../json/path-syntax.ts';
import { versionedText } from './json.ts';
import { defineType } from './type.ts';

export const jsonpath = defineType<JsonPath>({
  oid: 4072,
  arrayOid: 4073,
  name: 'jsonpath',
  displayName: 'jsonpath',
  category: 'U',
  byteLength: -1,
  storage: 'packed',
  parse: parsePath,
  format: formatPath,
  binary: versionedText(parsePath, formatPath),
});
