import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import type { Host } from '../../engine/cluster/host.ts';
import { UsageError } from '../cli/data-folder.ts';
import type { Conditions, LinkShape } from './shaped-network.ts';

const STOP_MS = 30_000;

/** One of the lab's nodes, through all its runs. */
export class LabNode {
  readonly links: Record<string, LinkShape> = {};
  isolated = false;
  paused = false;
  #child: ChildProcess | undefined;
  #isEnding = false;

  constructor(
    private readonly log: Host['log'],
    readonly name: string,
    readonly dir: string,
    /** With 0 the system chooses, and the node keeps that port from then on. */
    public port: number,
    public httpPort?: number,
  ) {}

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  get isRunning(): boolean {
    return this.#child?.exitCode === null && this.#child.signalCode === null;
  }

  get state(): string {
    return !this.isRunning ? 'dead' : this.paused ? 'paused' : this.isolated ? 'isolated' : 'running';
  }

  /** Resolves once it serves clients. */
  start(env: NodeJS.ProcessEnv): Promise<void> {
    if (this.isRunning) throw new UsageError(`node ${this.name} is already running`);
    const flags = [`--data=${this.dir}`, `--node=${this.name}`, `--port=${this.port}`];
    if (this.httpPort !== undefined) flags.push(`--http-port=${this.httpPort}`);
    const child = fork(String(process.argv[1]), ['serve', ...flags], { env: { ...env, SKERRY_IN_LAB: '1' } });
    this.#child = child;
    this.isolated = this.paused = false;
    this.#isEnding = false;
    child.on('error', () => {});
    child.once('exit', (code, signal) => {
      if (!this.#isEnding && code !== 0) this.log.error(`node ${this.name} ended with ${signal ?? `status ${code}`}`);
    });
    return new Promise<void>((resolve, reject) => {
      child.on('message', ({ port, httpPort }: { port?: number; httpPort?: number }) => {
        if (port === undefined) return;
        this.port = port;
        this.httpPort = httpPort;
        resolve();
      });
      child.once('exit', () => reject(new UsageError(`node ${this.name} did not start`)));
    }).then(() => this.impose());
  }

  requireRunning(): void {
    if (!this.isRunning) throw new UsageError(`node ${this.name} is not running`);
  }

  signal(signal: NodeJS.Signals): void {
    this.requireRunning();
    this.#child?.kill(signal);
  }

  async kill(): Promise<void> {
    this.signal('SIGKILL');
    this.#isEnding = true;
    await once(this.#child as ChildProcess, 'exit');
  }

  /** Tells it its network conditions. A paused node takes them up when it resumes. */
  async impose(): Promise<void> {
    const child = this.#child;
    if (!child || !this.isRunning) return;
    child.send({ isolated: this.isolated, links: this.links } satisfies Conditions);
    if (this.paused) return;
    await new Promise<void>((resolve) => {
      const done = () => {
        child.off('message', done).off('exit', done);
        resolve();
      };
      child.on('message', done).on('exit', done);
    });
  }

  async stop(): Promise<void> {
    const child = this.#child;
    if (!child || !this.isRunning) return;
    this.#isEnding = true;
    const timer = setTimeout(() => child.kill('SIGKILL'), STOP_MS);
    child.kill('SIGCONT');
    child.kill('SIGTERM');
    await once(child, 'exit');
    clearTimeout(timer);
  }
}
