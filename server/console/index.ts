// All that `--http-port` adds to a node. Nothing in this folder is loaded without the flag.
import type { Node } from '../../engine/cluster/node.ts';
import type { ClientFlags } from '../cli/client-policy.ts';
import { HttpListener } from './http.ts';
import { monitoringRoutes } from './monitoring.ts';

export async function openConsole(flags: ClientFlags, host: string, port: number) {
  const listener = new HttpListener(flags);
  await listener.listen(host, port);
  return {
    port: listener.port,
    serve: (node: Node) => listener.serve(node, monitoringRoutes(node)),
    close: async () => listener.close(),
  };
}
