import { Unreachable } from './channel.ts';
import type { Node } from './node.ts';
import type { Procedure } from './procedure.ts';

/** The answers of the nodes that can be reached. */
export async function askAll<Args, Result>(
  node: Node,
  procedure: Procedure<Args, Result>,
  args: Args,
): Promise<Result[]> {
  const ask = async (name: string) => {
    try {
      return [await node.call(name, procedure, args)];
    } catch (error) {
      if (error instanceof Unreachable) return [];
      throw error;
    }
  };
  const up = node.map.nodeNames().filter((name) => node.peers.isUp(name));
  return (await Promise.all(up.map(ask))).flat() as Result[];
}
