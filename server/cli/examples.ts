// What `--help` shows below each command's flags.

export const EXAMPLES: Readonly<Record<string, string>> = {
  skerry: `
  skerry serve                         one node, with its data in ./skerry-data
  skerry serve --attach shop.db        the same, with a SQLite file as tables
  skerry lab                           a cluster of three on this machine
  skerry demo                          a minute's tour, in which a node is killed
  skerry help serve                    the flags of one command`,
  serve: `
  skerry serve --attach shop.db --attach sales='sites/*.db'
  skerry serve --attach crm=postgres://ann@localhost/crm --http-port 8080
  skerry serve --host 0.0.0.0 --tls-cert server.crt --tls-key server.key --tls-mode required
  SKERRY_CLUSTER_SECRET=... skerry serve --node n2 --etcd http://10.0.0.1:2379 --advertise 10.0.0.2:5455

The password of role postgres is SKERRY_PASSWORD, or is made at the first start and kept in the data folder.`,
  lab: `
  skerry lab --nodes 4 --table-defaults 'fragments = 8'
  skerry lab kill n2                   these three from another terminal
  skerry lab start n2
  skerry lab link n1 n3 --delay 50`,
  demo: `
  skerry demo --pause 0                all of it, with no waits`,
  experiment: `
  skerry experiment joins
  skerry experiment all --size 4 --out results`,
  restore: `
  skerry restore /backups/monday --data restored && skerry serve --data restored`,
  health: `
  SKERRY_PASSWORD=... skerry health --port 5454`,
};
