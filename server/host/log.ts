import { isatty } from 'node:tty';
import { type Logger, pino, stdTimeFunctions } from 'pino';

const STANDARD_ERROR = 2;

/** Loaded only for a terminal, since it slows the start. */
const forTerminal = isatty(STANDARD_ERROR) && (await import('pino-pretty')).build;

/** Logs go to standard error, leaving standard output to what a user is told: as lines on a terminal, else as JSON. */
export const loggerFor = (node: string, level: string): Logger =>
  pino(
    {
      level,
      base: { node },
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    forTerminal
      ? forTerminal({
          destination: STANDARD_ERROR,
          sync: true,
          singleLine: true,
          translateTime: 'SYS:HH:MM:ss',
          messageFormat: '[{node}] {msg}',
          ignore: 'node',
        })
      : process.stderr,
  );
