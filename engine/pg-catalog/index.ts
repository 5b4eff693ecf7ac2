// Importing a file gives its relations their rows, or defines its functions.
import './activity.ts';
import './constraints.ts';
import './dependencies.ts';
import './foreign.ts';
import './functions.ts';
import './information-schema/constraints.ts';
import './information-schema/privileges.ts';
import './information-schema/routines.ts';
import './information-schema/tables.ts';
import './privilege-functions.ts';
import './relations.ts';
import './roles.ts';
import './routine-names.ts';
import './routines.ts';
import './sizes.ts';
import './types.ts';
import './views.ts';
