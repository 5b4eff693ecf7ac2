// Importing a file defines its tables.
import './dsdl.ts';
import './statistics.ts';
