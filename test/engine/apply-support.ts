/** An app of one pod, whose Service selects a label that each release changes. */
import { deployment, merged, podOf, ready, replicaSetOf, service } from "../support/fixtures.js";
import { ROUTES } from "../support/routes.js";

export const STRICT = { "rollguard.dev/strict": "true" };
export const STARTING = { containerStatuses: [{ state: { waiting: { reason: "ContainerCreating" } } }] };
export const RECREATE = { strategy: { type: "Recreate" } };
export const port = (name, containerPort = 8080) => ({ ports: [{ name, containerPort }] });
export const labelled = (workload, labels) => merged(workload, { spec: { template: { metadata: { labels } } } });
export const front = (stamp, targetPort: string | number = "http", name = "web") =>
  merged(service(name, { app: "web", stamp }), { spec: { ports: [{ port: 80, targetPort }] } });

export const v1 = ready(
  labelled(deployment("web", { replicas: 1, container: port("http"), spec: RECREATE }), { stamp: "a" }),
);
export const v2 = labelled(v1, { stamp: "b" });
export const route = ROUTES.Ingress({ web: 1 });
export const renumbered = merged(front("a"), { spec: { ports: [{ port: 8080, targetPort: "http" }] } });

/** The ReplicaSet of a template, and its one pod. */
export function running(workload, hash, status?) {
  const set = replicaSetOf(workload, hash, { replicas: 1, readyReplicas: status ? 0 : 1 });
  return [set, podOf(set, `${set.metadata.name}-1`, { status })];
}
