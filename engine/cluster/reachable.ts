import type { NodeName } from '../../catalog/schema/placement.ts';
import type { Node } from './node.ts';

/** As far as is known without asking. */
export const isReachable = (node: Node, target: NodeName): boolean =>
  target === node.name || (node.map.isAlive(target) && node.peers.isUp(target));
