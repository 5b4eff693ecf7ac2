// Importing this defines everything that a node can do: one line for each feature that defines itself.
import '../catalog/index.ts';
import './commands/index.ts';
import './cluster/backup.ts';
import './growth/check.ts';
import './growth/moves.ts';
import './growth/splits.ts';
import './dictionary/index.ts';
import './sequences/functions.ts';
import './copy/copy.ts';
import './routines/await-placement.ts';
import './session/activity.ts';
import './session/notifications.ts';
import './commands/discard.ts';
import './transactions/index.ts';
import './sources/index.ts';
import './partial/report.ts';
