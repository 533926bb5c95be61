/** A Deployment in the middle of a rollout, and its controller's step. */
import {
  annotated,
  DEPLOYMENT_CONTROLLER,
  deployment,
  merged,
  node,
  podOf,
  replicaSetOf,
  rollingUpdate,
  scaledTo,
  unschedulable,
  withPod,
  world,
} from "../../support/fixtures.js";

export const by = { user: DEPLOYMENT_CONTROLLER };
export const STRICT = { "rollguard.dev/strict": "true" };
export const crashing = {
  nodeName: "a",
  status: { containerStatuses: [{ state: { waiting: { reason: "CrashLoopBackOff" } } }] },
};
export const pending = { status: unschedulable("Insufficient cpu") };
export const unbound = { status: {} };

/** A rollout of two replicas on the node "a", whose new ReplicaSet has one pod in the given state. */
export function rollout({
  options,
  next = options,
  newSet,
  newPod = crashing,
  max,
  objects = [],
  annotations,
  rescaled = 2,
  config,
} = {}) {
  const first = deployment("web", { ...options, spec: { ...rollingUpdate(1, "100%"), ...options?.spec } });
  const web = annotated(withPod(first, { ...next, tag: "v2" }), annotations);
  const old = replicaSetOf(first, "old", { replicas: 2, readyReplicas: 2, max });
  const fresh = merged(replicaSetOf(web, "new", { replicas: 1, revision: 2, max }), newSet ?? {});
  const pods = [podOf(old, "old-1", { nodeName: "a" }), podOf(old, "old-2", { nodeName: "a" })];
  const made = newPod ? [merged(podOf(fresh, "new-1", newPod), newPod.patch ?? {})] : [];
  const others = typeof objects === "function" ? objects(first) : objects;
  const cluster = world([node("a"), scaledTo(web, rescaled), old, fresh, ...pods, ...made, ...others], config);
  return { cluster, web, old, fresh, step: (to) => cluster.update(old, scaledTo(old, to), by) };
}

export const cpu = (amount) => ({ requests: { cpu: amount } });
export const volume = { pod: { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] } };
export const neighbour = podOf(deployment("other", cpu("3")), "other-1", { nodeName: "a" });
