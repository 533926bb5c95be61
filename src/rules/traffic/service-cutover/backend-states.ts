/** Whether the backends of a route can serve, from as few live reads as will do. */

import type { HorizontalPodAutoscaler } from "../../../kinds/horizontal-pod-autoscaler.js";
import { isReleaseKind } from "../../../kinds/index.js";
import { isActive, type Pod } from "../../../kinds/pod.js";
import type { Service } from "../../../kinds/service.js";
import type { Named } from "../../../kube/meta.js";
import { selects } from "../../../kube/selector.js";
import { isVisiblyFailing } from "../../../releases/failing.js";
import { labelPairs, portName, selectsPodsOf } from "../../../releases/services.js";
import { hasMark } from "../../../senders/marks.js";
import type { Query } from "../../../store/cluster-view.js";
import { groupBy } from "../../../util/group-by.js";
import { NONE } from "../../../util/json.js";
import { spend } from "../../../util/work-budget.js";
import type { Context } from "../../rule.js";
import { lacksPort, portsMeant } from "../../shared/routes.js";
import { isServing, podsBehind, podsOnPorts, prefetchPods, STEPS_PER_READ } from "./endpoints.js";
import type { OldBackend } from "./old-backend.js";

/** A Service's port that a route names. With no port, any of them will do. */
export interface Target extends Named {
  readonly port: number | string | undefined;
  /** Equal for equal targets. */
  readonly key: string;
}

interface Found {
  readonly target: Target;
  readonly service: Service | undefined;
  /** Undefined where they cannot be read, or do not decide where the Service's traffic goes. */
  readonly pods: Pod[] | undefined;
}

export type BackendState =
  | { readonly state: "unknown" }
  | ({ readonly state: "ready" } & OldBackend)
  | { readonly state: "unready"; readonly service: Service; readonly pods: readonly Pod[] }
  /** `lack` completes "Service NAME, which …". */
  | { readonly state: "no-port"; readonly lack: string }
  | { readonly state: "absent"; readonly lack: string; readonly service?: Service };

const UNKNOWN: BackendState = { state: "unknown" };
/** For more Services than this, one list of the namespace costs less than a read for each. */
const MOST_SINGLE_READS = 8;

/** The state of each target, by its key. Live, since a tool changes a Service milliseconds before the route to it. */
export function statesOf(targets: readonly Target[], context: Context): Map<string, BackendState> {
  const distinct = [...new Map(targets.map((target) => [target.key, target])).values()];
  const found = distinct.length > MOST_SINGLE_READS ? readTogether(distinct, context) : readEach(distinct, context);
  const missing = context.cluster.knows("Service") ? ({ state: "absent", lack: "does not exist" } as const) : UNKNOWN;
  return new Map(
    found.map(({ target, service, pods }) => [target.key, service ? stateOf(target, service, pods, context) : missing]),
  );
}

function isJudged(service: Service | undefined): service is Service {
  return service?.selector !== undefined && service.followsReadiness;
}

function readEach(targets: readonly Target[], context: Context): Found[] {
  const queryOf = ({ namespace, name }: Named): Query<"Service"> => ({ kind: "Service", namespace, name });
  context.prefetch(targets.map(queryOf));
  const services = targets.map((target) => {
    const { records } = context.live(queryOf(target));
    return records === undefined ? context.cluster.get("Service", target.namespace, target.name) : records[0];
  });
  prefetchPods(services.filter(isJudged), context);
  return targets.map((target, index) => {
    const service = services[index];
    return { target, service, pods: isJudged(service) ? podsBehind(service, context) : undefined };
  });
}

function readTogether(targets: readonly Target[], context: Context): Found[] {
  const groups = [...groupBy(targets, ({ namespace }) => namespace)];
  const kinds = ["Service", "Pod"] as const;
  spend(STEPS_PER_READ * kinds.length * groups.length);
  context.prefetch(groups.flatMap(([namespace]) => kinds.map((kind) => ({ kind, namespace }))));
  return groups.flatMap(([namespace, group]) => {
    const services = context.live({ kind: "Service", namespace }).records ?? context.cluster.list("Service", namespace);
    const pods = context.live({ kind: "Pod", namespace }).records?.filter(isActive);
    const [byName, findPods] = [groupBy(services, ({ name }) => name), pods && podFinder(pods)];
    return group.map((target) => {
      const service = byName.get(target.name)?.[0];
      return { target, service, pods: isJudged(service) ? findPods?.(service) : undefined };
    });
  });
}

/** Finds a Service's pods among those that have the rarest label of its selector. */
function podFinder(pods: readonly Pod[]): (service: Service) => Pod[] {
  const entries = pods.flatMap((pod) => labelPairs(pod.labels).map((pair) => ({ pair, pod })));
  const byLabel = groupBy(entries, ({ pair }) => pair);
  return ({ selector }) => {
    const buckets = labelPairs(selector?.labels).map((pair) => byLabel.get(pair) ?? NONE);
    const [rarest = NONE] = buckets.sort((a, b) => a.length - b.length);
    return rarest.map(({ pod }) => pod).filter((pod) => selects(selector, pod.labels));
  };
}

function stateOf({ port }: Target, service: Service, selected: Pod[] | undefined, context: Context): BackendState {
  if (selected === undefined) return UNKNOWN;
  const { cluster } = context;
  if (lacksPort(service, port)) return { state: "no-port", lack: `has no port ${port}` };
  const ports = portsMeant(service, port);

  const pods = podsOnPorts(selected, ports, cluster);
  if (pods.some(isServing)) return { state: "ready", service, ports, pods: pods.filter(isServing) };
  if (!pods.some((each) => isVisiblyFailing(each, context)) && scalesFromZero(service, context)) return UNKNOWN;
  if (pods.length > 0) return { state: "unready", service, pods };
  const [first] = ports;
  return {
    state: "absent",
    service,
    lack:
      selected.length > 0 && first !== undefined
        ? `has no pod with a port named ${portName(first.namedTarget)}`
        : "has no pod yet",
  };
}

/** Such a backend may get its first pod only once requests come. */
function scalesFromZero(service: Service, { cluster }: Context): boolean {
  if (hasMark(service, "scaleFromZeroMark")) return true;
  const autoscalers = cluster.list("HorizontalPodAutoscaler", service.namespace);
  return autoscalers.filter(mayScaleToZero).some(({ targetKind, targetName: name }) => {
    const workload = isReleaseKind(targetKind) ? cluster.get(targetKind, service.namespace, name) : undefined;
    return workload !== undefined && selectsPodsOf(service, workload);
  });
}

function mayScaleToZero(autoscaler: HorizontalPodAutoscaler): boolean {
  const { minReplicas, owner } = autoscaler;
  return minReplicas === 0 || owner?.kind === "ScaledObject" || hasMark(autoscaler, "scaleFromZeroMark");
}
