// Importing a file defines its commands and functions.
import './advisory-locks.ts';
import './exported-snapshots.ts';
import './identifiers.ts';
import './lock-table.ts';
import './lock-views.ts';
import './set-constraints.ts';
