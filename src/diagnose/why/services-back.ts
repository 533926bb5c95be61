/** A release may have moved a Service along with the template, and `rollout undo` brings back only the template. */

import type { PodSpec } from "../../kube/pod-spec.js";
import { labelValue } from "../../kube/selector.js";
import type { Workload } from "../../kube/workload.js";
import { dropsPort, servicesOf } from "../../releases/services.js";
import { commandOn } from "../../rules/shared/phrases.js";
import type { ClusterView } from "../../store/cluster-view.js";
import { NOTHING } from "../../util/json.js";

/** The commands that point the workload's Services at the pods of an earlier template. */
export function servicesBackTo(earlier: PodSpec, workload: Workload, cluster: ClusterView): string[] {
  const [onlyPort] = earlier.portNumbers.length === 1 ? earlier.portNumbers : [];
  return servicesOf(workload, cluster).flatMap((service) => {
    const moved = Object.entries(service.selector?.labels ?? NOTHING)
      .filter(([key, value]) => labelValue(earlier.labels, key) !== value)
      .map(([key]) => [key, labelValue(earlier.labels, key) ?? null]);
    const ports = service.ports
      .filter((port) => onlyPort !== undefined && dropsPort(workload.template, earlier, port))
      .map(({ port }) => ({ port, targetPort: onlyPort }));
    // A selector that only loses a key could take in the pods of other apps.
    const selector = moved.length === 0 ? undefined : { ...Object.fromEntries(moved), ...workload.selector?.labels };
    if (selector === undefined && ports.length === 0) return [];
    const spec = { selector, ports: ports.length === 0 ? undefined : ports };
    return commandOn(service, "patch", "--patch", JSON.stringify({ spec }));
  });
}
