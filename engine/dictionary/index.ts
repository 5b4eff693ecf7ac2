// Importing a file defines its tables.
import './advice.ts';
import './chance-and-clock.ts';
import './column-copies.ts';
import './dsdl.ts';
import './object-names.ts';
import './optimizer-statistics.ts';
import './resource-control.ts';
import './statistics.ts';
import './text-search.ts';
import './time-zones.ts';
import './utility-functions.ts';
import './workload.ts';
import './passwords.ts';
