// Importing a file defines its commands.
import './commands.ts';
import './grants.ts';
import './owners.ts';
import './policies.ts';
import './roles.ts';
