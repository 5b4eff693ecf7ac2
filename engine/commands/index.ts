// Importing a file defines its commands.
import './databases.ts';
import './drop.ts';
import './explain.ts';
import './settings.ts';
import './tables.ts';
import './transaction-control.ts';
