/** Which pods are a Service's endpoints, as the EndpointSlice controller decides it. */

import { isActive, type Pod } from "../../../kinds/pod.js";
import type { Service, ServicePort } from "../../../kinds/service.js";
import { selects } from "../../../kube/selector.js";
import { declaresPort, dropsPort, hasPort } from "../../../releases/services.js";
import type { ClusterView } from "../../../store/cluster-view.js";
import { NOTHING } from "../../../util/json.js";
import { spend } from "../../../util/work-budget.js";
import type { Context } from "../../rule.js";
import { podsQuery } from "../../shared/removal.js";

/** What a live read costs on each run of the rule, and what each label of its selector adds. */
export const STEPS_PER_READ = 2500;
const STEPS_PER_LABEL = 50;

/** Makes the reads of these Services' pods go out together. */
export function prefetchPods(services: readonly Service[], context: Context): void {
  for (const { selector } of services) {
    spend(STEPS_PER_READ + STEPS_PER_LABEL * Object.keys(selector?.labels ?? NOTHING).length);
  }
  context.prefetch(services.map(podsQuery));
}

/** The pods that a Service selects, read live. Undefined where they cannot be read. */
export function podsBehind(service: Service, context: Context): Pod[] | undefined {
  const pods = context.live(podsQuery(service)).records;
  return pods?.filter((pod) => isActive(pod) && selects(service.selector, pod.labels));
}

/** A pod that waits only for a readiness gate counts, since a load balancer may set that once it sends the pod traffic. */
export function isServing({ ready, waitsForGate }: Pod): boolean {
  return ready || waitsForGate;
}

/** The pods that have one of these ports. All of them where there is no port, or a snapshot left out their ports' names. */
export function podsOnPorts(pods: readonly Pod[], ports: readonly ServicePort[], cluster: ClusterView): readonly Pod[] {
  if (ports.length === 0 || !cluster.knowsField("Pod", "spec.containers.ports.name")) return pods;
  return pods.filter(({ podSpec }) => ports.some((port) => hasPort(podSpec, port)));
}

/**
 * Whether a pod may listen on the port to which traffic moves. It need not declare a number. But it is taken at its
 * word where it declares the old number instead, or another in place of the one that the old pod declares.
 */
export function mayListen({ podSpec }: Pod, port: ServicePort, oldPod: Pod, oldPort: ServicePort | undefined): boolean {
  if (port.namedTarget !== undefined || oldPort === undefined || oldPort.namedTarget !== undefined) return true;
  if (declaresPort(podSpec, port)) return true;
  return !declaresPort(podSpec, oldPort) && !dropsPort(oldPod.podSpec, podSpec, port);
}
