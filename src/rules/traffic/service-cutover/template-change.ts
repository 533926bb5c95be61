/** A template whose pods will leave a Service, because it drops a label or a port. */

import type { Change } from "../../../change/change.js";
import { belongsTo, type Pod } from "../../../kinds/pod.js";
import type { Service, ServicePort } from "../../../kinds/service.js";
import { isDeleting } from "../../../kube/meta.js";
import type { Workload } from "../../../kube/workload.js";
import { servingPods } from "../../../kube/workload.js";
import type { FamilyKind } from "../../../releases/family-index.js";
import { byName } from "../../../releases/order.js";
import { addressOf, dropsPort, portName, selectsPodsOf, servicesOf } from "../../../releases/services.js";
import { NONE, sameValue } from "../../../util/json.js";
import { listOf, plural } from "../../../util/text.js";
import type { Context, Finding } from "../../rule.js";
import { liveServices } from "../../shared/removal.js";
import { isServing, podsBehind, podsOnPorts, prefetchPods } from "./endpoints.js";
import { podLabelOf, reselect } from "./fixes.js";

/** A new template of the other kinds replaces no running pod. */
const ROLLING_KINDS: readonly FamilyKind[] = ["Deployment", "StatefulSet", "DaemonSet"];

/** What the pods stop being endpoints of: one port of a Service or, with no port, all of it. */
interface Loss {
  readonly service: Service;
  readonly port?: ServicePort;
}

export function judgeTemplate(change: Change<FamilyKind>, context: Context): readonly Finding[] {
  const { kind, before, after, fieldManager } = change;
  if (before === undefined || after === undefined || !ROLLING_KINDS.includes(kind)) return NONE;
  const [old, next] = [before.template, after.template];
  if (sameValue(addressOf(before), addressOf(after))) return NONE;
  if (servingPods(before) === 0 || isDeleting(after)) return NONE;
  const lossesOf = (service: Service): Loss[] => {
    if (!service.followsReadiness || isDeleting(service)) return [];
    if (!selectsPodsOf(service, after)) return [{ service }];
    return service.ports.filter((port) => dropsPort(old, next, port)).map((port) => ({ service, port }));
  };
  if (context.untracked(() => servicesOf(before, context.cluster)).flatMap(lossesOf).length === 0) return NONE;

  // Helm changes a Service milliseconds before its workload.
  const losses = liveServices(before, context).sort(byName).flatMap(lossesOf);
  prefetchPods([...new Set(losses.map(({ service }) => service))], context);
  for (const loss of losses) {
    const endpoints = readyEndpoints(loss, context) ?? NONE;
    if (endpoints.length === 0 || !endpoints.every((pod) => belongsTo(pod, before))) continue;
    const words = wordsFor(loss, endpoints.length, after, fieldManager);
    return [{ ...words, harm: "outage", isCertain: true, intent: "possible", liftedBy: [{ role: "route" }] }];
  }
  return NONE;
}

function readyEndpoints({ service, port }: Loss, context: Context): readonly Pod[] | undefined {
  const pods = podsBehind(service, context)?.filter(isServing);
  return pods && podsOnPorts(pods, port === undefined ? service.ports : [port], context.cluster);
}

function wordsFor(
  { service, port }: Loss,
  ready: number,
  workload: Workload,
  fieldManager: string | undefined,
): Pick<Finding, "message" | "fix" | "path"> {
  const loses = `will lose its last ${plural(ready, "ready pod")}`;
  if (port !== undefined) {
    const isNamed = port.namedTarget !== undefined;
    const lost = isNamed ? `a port named ${portName(port.namedTarget)}` : `the port ${port.targetNumber}`;
    return {
      message: `Port ${port.port} of Service ${service.name} ${loses}: the template of ${workload.name} no longer has ${lost}.`,
      fix: isNamed
        ? "Keep that name, or first set the Service's targetPort to the container's port number."
        : "Keep that number, or first set the Service's targetPort to the container's port name.",
      path: [...workload.template.path, "containers"],
    };
  }
  const selected = service.selector?.labels ?? {};
  const dropped = Object.keys(selected).filter((key) => podLabelOf(workload, key) !== selected[key]);
  const labels = listOf(dropped.map((key) => `${key}=${selected[key]}`));
  const widen = reselect(service, workload, fieldManager, (key) => (dropped.includes(key) ? undefined : selected[key]));
  return {
    message: `Service ${service.name} ${loses}: it selects ${labels}, which the template of ${workload.name} no longer has.`,
    fix: `Keep that, or first make it select old and new pods: ${widen}`,
    path: ["spec", "template", "metadata", "labels"],
  };
}
