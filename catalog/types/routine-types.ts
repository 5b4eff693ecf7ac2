import { definePseudoType } from './pseudo.ts';
import { text } from './text.ts';
import { defineType } from './type.ts';

export const trigger = definePseudoType(2279, 'trigger');

/** A cursor's name. */
export const refcursor = defineType<string>({
  ...text,
  oid: 1790,
  arrayOid: 2201,
  name: 'refcursor',
  displayName: 'refcursor',
  category: 'U',
  preferred: false,
  order: undefined,
});
