// Importing a file defines its tables.
import './dsdl.ts';
import './statistics.ts';
import './object-names.ts';
import './utility-functions.ts';
import './column-copies.ts';
