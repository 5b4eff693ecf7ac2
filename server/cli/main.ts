#!/usr/bin/env node
import { Command, InvalidArgumentError, Option } from 'commander';
import { SqlError } from '../../catalog/errors.ts';
import manifest from '../../package.json' with { type: 'json' };
import { UsageError } from './data-folder.ts';
import { EXAMPLES } from './examples.ts';

/** Every flag can also be given as a variable: `--table-defaults` is SKERRY_TABLE_DEFAULTS. */
function flag(flags: string, description: string, fallback?: string | number): Option {
  const option = new Option(flags, description);
  option.env(`SKERRY_${option.name().toUpperCase().replaceAll('-', '_')}`).default(fallback);
  return typeof fallback === 'number' ? option.argParser(wholeNumber) : option;
}

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

function portNumber(text: string): number {
  if (wholeNumber(text) > 65_535) throw new InvalidArgumentError('It must be at most 65535.');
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
    .addOption(flag('--port <port>', 'the port that clients connect to', 5454).argParser(portNumber))
    .addOption(flag('--http-port <port>', 'the port for the console, /metrics and /health').argParser(portNumber))
    .addOption(passedOn(flag('--max-connections <count>', 'how many clients a node serves at once', 2000)))
    .addOption(passedOn(flag('--login-timeout <seconds>', 'how long a client may take to log in', 60)))
    .addOption(passedOn(flag('--tls-cert <file>', "the server's certificate chain, as PEM")))
    .addOption(passedOn(flag('--tls-key <file>', "the certificate's private key, as PEM")))
    .addOption(
      passedOn(flag('--tls-mode <mode>', 'whether clients must use TLS', 'optional').choices(['optional', 'required'])),
    )
    .addOption(passedOn(flag('--etcd <urls>', "the cluster's etcd members, with commas between them")))
    .addOption(passedOn(flag('--etcd-prefix <prefix>', "what this cluster's keys in etcd begin with", 'skerry')))
    .addOption(passedOn(flag('--etcd-ca <file>', "the authority that signed etcd's certificates, as PEM")))
    .addOption(passedOn(flag('--etcd-cert <file>', 'a client certificate for etcd, as PEM')))
    .addOption(passedOn(flag('--etcd-key <file>', "that certificate's private key, as PEM")))
    .addOption(passedOn(flag('--etcd-user <name>', 'a user of etcd, whose password is SKERRY_ETCD_PASSWORD')))
    .addOption(passedOn(flag('--peer-ca <file>', "the authority that signed the nodes' certificates, as PEM")))
    .addOption(passedOn(flag('--peer-cert <file>', 'the certificate for TLS between nodes, as PEM')))
    .addOption(passedOn(flag('--peer-key <file>', "that certificate's private key, as PEM")))
    .addOption(passedOn(flag('--delta-memory <MB>', "how much of a store's recent commits may stay in memory", 24)))
    .addOption(
      passedOn(
        flag(
          '--column-cache <MB>',
          'how much of the column copies may stay in memory (default: 768, or a quarter of a small heap)',
        ).argParser(wholeNumber),
      ),
    )
    .addOption(
      passedOn(flag('--temp-limit <MB>', 'the most that temporary files may take; 0 leaves it to the free space', 0)),
    )
    .addOption(passedOn(flag('--lease <seconds>', 'how long a node may be silent before others take over', 2)))
    .addOption(
      passedOn(flag('--rebuild-after <seconds>', 'how long a node may be gone before its copies are made again', 300)),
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

const program = new Command('skerry')
  .description(manifest.description)
  .version(manifest.version)
  .showHelpAfterError('Add --help to see what it takes.');

// Each command loads its own code, so that the lab's supervisor does not carry an engine.
withServerFlags(program.command('serve').description('run one node'), 'skerry-data')
  .addOption(
    flag(
      '--attach <[schema=]target>',
      'query a SQLite file, a glob of them or a postgres:// URL; may be repeated',
    ).argParser((target, all: string[] = []) => [...all, target]),
  )
  .addOption(flag('--node <name>', "this node's name", 'n1'))
  .addOption(flag('--advertise <host:port>', 'the address that other nodes connect to'))
  .addOption(flag('--peer-listen <host:port>', 'where to listen for them, if not at that address'))
  .addOption(flag('--coordinator <host:port>', "the lab's supervisor").hideHelp())
  .action(async (options) => (await import('./serve.ts')).serve(options));

program
  .command('demo')
  .description('show a cluster losing a node, and what its answers are then worth')
  .addOption(flag('--pause <seconds>', 'the wait before each step', process.stdout.isTTY ? 4 : 0))
  .action(async (options) => (await import('../demo/demo.ts')).runDemo(options));

program
  .command('experiment')
  .description('measure a design choice on a lab of its own, and write a table and a chart')
  .argument('<name>', 'speedup, joins, locking, parity or all')
  .addOption(flag('--size <factor>', 'multiplies the rows and the running time', 1).argParser(Number))
  .addOption(flag('--out <dir>', 'the folder for NAME.md and NAME.svg', '.'))
  .action(async (name, options) => (await import('../experiments/run.ts')).runExperiments(name, options));

const lab = program.command('lab');
withServerFlags(lab.description('run a cluster of separate processes on this machine'), 'skerry-lab')
  .addOption(flag('--nodes <count>', 'how many nodes to run', 3))
  .action(async (options) => (await import('../lab/supervisor.ts')).runLab(options));

const askLab = async (command: string, ...args: unknown[]) =>
  console.log(await (await import('../lab/control.ts')).askLab(lab.opts().data, command, args));

for (const [command, description] of Object.entries({
  kill: 'end a node at once, as a crash would',
  start: 'start a node that is not running',
  pause: 'freeze a node',
  resume: 'let a frozen node go on',
  isolate: 'cut a node off from the others and from the coordinator',
  heal: 'reconnect a node that was cut off',
})) {
  lab
    .command(`${command} <node>`)
    .description(description)
    .action((node) => askLab(command, node));
}
lab
  .command('add')
  .description('start one more node')
  .action(() => askLab('add'));
lab
  .command('status')
  .description('list the nodes and the slowed links')
  .action(() => askLab('status'));
lab
  .command('link <node> <other>')
  .description('slow the link between two nodes, or with no flag restore it')
  .addOption(flag('--delay <ms>', 'the delay each way', 0))
  .addOption(flag('--bandwidth <megabits>', 'the most that passes each way in a second; 0 is no limit', 0))
  .action((node, other, { delay, bandwidth }) =>
    askLab('link', node, other, { delayMs: delay, megabitsPerSecond: bandwidth || undefined }),
  );

program
  .command('restore <backup>')
  .description("make a node's data folder from what CALL skerry.backup wrote")
  .addOption(flag('--data <dir>', 'the folder to make', 'skerry-data'))
  .addOption(flag('--node <name>', "the node's name", 'n1'))
  .action(async (backup, options) => (await import('./restore.ts')).restore(backup, options));

program
  .command('health')
  .description('succeed if a node is serving; logs in with SKERRY_PASSWORD')
  .addOption(flag('--host <host>', "the node's address", '127.0.0.1'))
  .addOption(flag('--port <port>', "the node's port", 5454).argParser(portNumber))
  .action(async (options) => (await import('./health.ts')).health(options));

for (const command of [program, ...program.commands])
  command.addHelpText('after', EXAMPLES[command.name()] ? `\nExamples:${EXAMPLES[command.name()]}` : '');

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
