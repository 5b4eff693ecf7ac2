#!/usr/bin/env node
import { Command, InvalidArgumentError, Option } from 'commander';
import { SqlError } from '../../catalog/errors.ts';
import manifest from '../../package.json' with { type: 'json' };
import { UsageError } from './data-folder.ts';

/** Every flag can also be given as a variable: `--table-defaults` is SKERRY_TABLE_DEFAULTS. */
function flag(flags: string, description: string, fallback?: string | number): Option {
  const option = new Option(flags, description);
  option.env(`SKERRY_${option.name().toUpperCase().replaceAll('-', '_')}`).default(fallback);
  return typeof fallback === 'number' ? option.argParser(wholeNumber) : option;
}

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('It must be a whole number up to 65535.');
  return Number(text);
}

function withServerFlags(command: Command, folder: string): Command {
  /** The lab's nodes inherit its environment, so such a flag reaches them as its variable. */
  function passedOn(option: Option): Option {
    command.on(`option:${option.name()}`, (value) => Object.assign(process.env, { [String(option.envVar)]: value }));
    return option;
  }
  return command
    .addOption(flag('--data <dir>', 'the data folder', folder))
    .addOption(flag('--host <host>', 'the address that clients connect to', '127.0.0.1'))
    .addOption(flag('--port <port>', 'the port that clients connect to', 5454))
    .addOption(passedOn(flag('--max-connections <count>', 'how many clients a node serves at once', 2000)))
    .addOption(passedOn(flag('--login-timeout <seconds>', 'how long a client may take to log in', 60)))
    .addOption(passedOn(flag('--tls-cert <file>', "the server's certificate chain, as PEM")))
    .addOption(passedOn(flag('--tls-key <file>', "the certificate's private key, as PEM")))
    .addOption(
      passedOn(flag('--tls-mode <mode>', 'whether clients must use TLS', 'optional').choices(['optional', 'required'])),
    )
    .addOption(
      flag('--table-defaults <options>', 'storage options for tables that do not set them, such as "fragments = 4"'),
    )
    .addOption(
      flag('--log-level <level>', 'the least severe messages to log', 'info').choices([
        'debug',
        'info',
        'warn',
        'error',
        'silent',
      ]),
    );
}

const program = new Command('skerry').description(manifest.description).version(manifest.version);

// Each command loads its own code, so that the lab's supervisor does not carry an engine.
withServerFlags(program.command('serve').description('run one node'), 'skerry-data')
  .addOption(
    flag('--attach <[schema=]file>', 'query a SQLite file; may be repeated').argParser((target, all: string[] = []) => [
      ...all,
      target,
    ]),
  )
  .addOption(flag('--node <name>', "this node's name", 'n1'))
  .addOption(flag('--advertise <host:port>', 'the address that other nodes connect to'))
  .addOption(flag('--coordinator <host:port>', "the lab's supervisor").hideHelp())
  .action(async (options) => (await import('./serve.ts')).serve(options));

withServerFlags(program.command('lab').description('run a cluster of separate processes on this machine'), 'skerry-lab')
  .addOption(flag('--nodes <count>', 'how many nodes to run', 3))
  .action(async (options) => (await import('../lab/supervisor.ts')).runLab(options));

function explain(error: unknown): unknown {
  const { code, syscall, address, port, message } = error as NodeJS.ErrnoException & {
    address?: string;
    port?: number;
  };
  if (code === 'EADDRINUSE')
    return `port ${port} on ${address} is in use: stop what is using it, or choose another with --port`;
  return error instanceof UsageError || error instanceof SqlError || syscall ? message : error;
}

try {
  await program.parseAsync();
  process.exit(0);
} catch (error) {
  console.error('skerry:', explain(error));
  process.exit(1);
}
