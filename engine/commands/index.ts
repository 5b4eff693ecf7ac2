// Importing a file defines its commands.
import './analyze.ts';
import './call.ts';
import './databases.ts';
import './drop.ts';
import './cursors.ts';
import './explain.ts';
import './prepare.ts';
import './sequences.ts';
import './settings.ts';
import './tables.ts';
import './transaction-control.ts';
