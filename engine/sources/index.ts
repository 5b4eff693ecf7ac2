// Importing this defines the commands, settings and dictionary tables of attached sources.
import './commands.ts';
import './dictionary.ts';
import './follow.ts';
