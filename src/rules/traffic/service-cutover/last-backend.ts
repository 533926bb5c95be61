/** A step that takes all the ready pods of a workload, while a Service has no others. */

import { WORKLOAD_KINDS } from "../../../kinds/index.js";
import { belongsTo } from "../../../kinds/pod.js";
import type { Route } from "../../../kinds/route.js";
import type { Service } from "../../../kinds/service.js";
import { isDeleting } from "../../../kube/meta.js";
import { isCopiedFromOwner, isSameObject, servingPods, type Workload, wantsPods } from "../../../kube/workload.js";
import type { Sibling } from "../../../releases/family.js";
import { isInferred } from "../../../releases/family.js";
import { byName, oldestFirst } from "../../../releases/order.js";
import { keepsAnyPort, selectsPodsOf, servicesOf, takesOver } from "../../../releases/services.js";
import { hasMark, isAppOff } from "../../../senders/marks.js";
import { deployToolOf } from "../../../senders/recognise.js";
import { NONE } from "../../../util/json.js";
import { plural } from "../../../util/text.js";
import type { Context, Finding } from "../../rule.js";
import { commandOn } from "../../shared/phrases.js";
import { hasReadyPods, liveReleases, liveServices, type Removal, readyPods } from "../../shared/removal.js";
import { routesTo } from "../../shared/routes.js";
import { isStrict } from "../../shared/strict.js";
import { waitForOtherDeletes } from "../concurrent-deletes.js";
import { howToRetire } from "../retire.js";
import { isServing, podsBehind, prefetchPods } from "./endpoints.js";
import { podLabelOf, reselect, selectBoth } from "./fixes.js";

/** The last pods go before their traffic has moved, which a write to a Service or route would put right. */
const AHEAD_OF_TRAFFIC = {
  harm: "outage",
  isCertain: true,
  takesLastPod: true,
  liftedBy: [{ role: "route" }],
  path: ["spec", "replicas"],
} as const;

/** While the app's other releases have no ready pod, this leaves the word to `unready-successor`. */
export function judgeLastBackend(removal: Removal, context: Context): readonly Finding[] {
  const { before, after } = removal;
  const releases = liveReleases(removal, context);
  const wanted = releases.filter(({ release }) => wantsPods(release));
  const ready = wanted.filter(({ release }) => hasReadyPods(release, 1, context));
  const isStrictly = isStrict(before, context);
  if (ready.length > 0) {
    // Of releases that are deleted at once the newest stays, so that retiring an old one never waits.
    const mayBeLast = isStrictly && after === undefined && before.owner === undefined && isNewest(before, ready);
    if (mayBeLast && liveServices(before, context).length > 0) waitForOtherDeletes(context);
    return besideReadyReleases(removal, ready, context);
  }
  if (after !== undefined && (!isStrictly || before.owner !== undefined)) {
    return releases.length === 0 ? emptiedByTool(removal, context) : NONE;
  }
  if (before.owner !== undefined) return NONE;
  if (wanted.length > 0) return isStrictly ? besideWaitingReleases(before, wanted, context) : NONE;

  // It would pass in silence, so it is spared the reads.
  if (context.actor === "person" && !isStrictly) return NONE;
  const service = servicesLeftEmpty(before, context, isStrictly).find((each) => !hasMark(each, "steeringMark"));
  return service === undefined ? NONE : [withoutSuccessor(service, removal, isStrictly)];
}

function besideReadyReleases(removal: Removal, ready: readonly Sibling[], context: Context): readonly Finding[] {
  const { before } = removal;
  const empty = servicesLeftEmpty(before, context);
  const [next] = ready.toSorted((a, b) => byName(a.release, b.release));
  if (empty.length === 0 || next === undefined) return NONE;
  const isSelected = ({ release }: Sibling): boolean =>
    context.untracked(() => servicesOf(release, context.cluster)).length > 0 ||
    liveServices(release, context).length > 0;
  const hasService = ready.some(isSelected);
  const ours = empty.filter((service) => !hasMark(service, "steeringMark"));
  const portless = ours.find((service) => selectsPodsOf(service, next.release));
  if (portless !== undefined && !takesOver(next.release, before.template, portless))
    return [withoutPort(portless, before, next.release)];
  if (!hasService && ours[0] !== undefined) return [stranded(ours[0], removal, next, context)];

  // An abort empties the newest release, which its preview Service goes on selecting.
  const isAbort = hasService && isNewest(before, ready);
  for (const service of ours) {
    const [route] = routesTo(service, context);
    if (route !== undefined) return [stillRouted(route, service, before, next.release)];
  }
  return isAbort ? NONE : emptiedByTool(removal, context);
}

/**
 * `unready-successor` lets an old release go where its successor needs the room. That brings no traffic back unless
 * the Service has both.
 */
function besideWaitingReleases(before: Workload, wanted: readonly Sibling[], context: Context): readonly Finding[] {
  const releases = oldestFirst(wanted.map(({ release }) => release));
  const next = releases.at(-1);
  if (next === undefined) return NONE;
  const service = servicesLeftEmpty(before, context).find(
    (each) =>
      !hasMark(each, "steeringMark") &&
      !releases.some((release) => takesOver(release, before.template, each)) &&
      (liveServices(next, context).every(({ name }) => name === each.name) || routesTo(each, context).length > 0),
  );
  if (service === undefined) return NONE;
  return [
    {
      ...AHEAD_OF_TRAFFIC,
      repeats: ["unready-successor"],
      lacksRoom: true,
      intent: "parking",
      message: `${hasLastPods(before, service)}, which would not send its traffic to ${next.name}.`,
      fix: `If ${next.name} needs its room to take over, ${selectBoth(service, before)}`,
    },
  ];
}

function isNewest(workload: Workload, siblings: readonly Sibling[]): boolean {
  return oldestFirst([workload, ...siblings.map(({ release }) => release)]).at(-1) === workload;
}

/** The Services whose only ready endpoints are this workload's pods. `all` adds those that publish unready ones too. */
function servicesLeftEmpty(leaving: Workload, context: Context, all = false): Service[] {
  const services = liveServices(leaving, context).filter(
    (service) => (all || service.followsReadiness) && !isDeleting(service),
  );
  prefetchPods(services, context);
  return services.sort(byName).filter((service) => {
    const pods = podsBehind(service, context)?.filter((pod) => isServing(pod) && !belongsTo(pod, leaving));
    if (pods === undefined) return !hasOtherWorkload(service, leaving, context);
    const knowsPorts = context.cluster.knowsField("Pod", "spec.containers.ports.name");
    return !pods.some(({ podSpec }) => !knowsPorts || keepsAnyPort(leaving.template, podSpec, service.ports));
  });
}

/** For a source that has no pods. */
function hasOtherWorkload(service: Service, leaving: Workload, { cluster }: Context): boolean {
  const workloads = WORKLOAD_KINDS.flatMap((kind) => cluster.list(kind, service.namespace));
  return workloads.some(
    (other) =>
      other.ready > 0 && !isSameObject(other, leaving) && !isCopiedFromOwner(other) && selectsPodsOf(service, other),
  );
}

function emptiedByTool({ before, after }: Removal, context: Context): readonly Finding[] {
  if (after?.kind !== "ReplicaSet" || context.actor === "person") return NONE;
  const [service] = isAppOff(after) ? NONE : servicesLeftEmpty(before, context);
  if (service === undefined) return NONE;
  const fix = "It has no endpoint until its selector moves to ready pods: move that first.";
  return [
    {
      harm: "outage",
      message: `${hasLastPods(before, service)}, which still selects it.`,
      fix,
      path: ["spec", "replicas"],
    },
  ];
}

function hasLastPods(workload: Workload, service: Service): string {
  return `${workload.name} has the last ${plural(servingPods(workload), "ready pod")} of Service ${service.name}`;
}

function withoutSuccessor(service: Service, { before, after }: Removal, isStrictly: boolean): Finding {
  const tool = deployToolOf(service);
  const removal = tool ? `first remove Service ${service.name} from ${tool.source}.` : commandOn(service, "delete");
  return {
    harm: "outage",
    repeats: ["unready-successor"],
    isCertain: true,
    takesLastPod: true,
    intent: after === undefined ? "teardown" : "routine",
    message: `${hasLastPods(before, service)}, and no successor is in sight.`,
    // Under strict, its Service may not go first either.
    fix: isStrictly
      ? `Start its successor first; if that needs its room, remove it once the successor exists. ${howToRetire([before])}`
      : `Start its successor first or, if the app is meant to go: ${removal}`,
    ...(after && { path: ["spec", "replicas"] }),
  };
}

function stranded(service: Service, { before, fieldManager }: Removal, sibling: Sibling, context: Context): Finding {
  const { release } = sibling;
  // A pasted selector would lead nowhere without the port, and to another app where only the names are alike.
  const hasPort = keepsAnyPort(before.template, release.template, service.ports);
  const switchFirst =
    hasPort && !isInferred(sibling.relation)
      ? `Switch it first: ${reselect(service, release, fieldManager, (key) => podLabelOf(release, key))}`
      : `If ${release.name} is to take over, point the Service at its pods${hasPort ? "" : " and their port"} first.`;
  const orElse = deployToolOf(service, fieldManager)?.cannotWait
    ? ` If each rollback removes ${release.name}, ${selectBoth(service, before)}`
    : "";
  return {
    ...AHEAD_OF_TRAFFIC,
    intent: "parking",
    message: `Service ${service.name} sends all its traffic to ${before.name}, and no Service selects ${release.name}, which has ${readyPods(release, context)} ready.`,
    fix: switchFirst + orElse,
  };
}

function withoutPort(service: Service, leaving: Workload, next: Workload): Finding {
  return {
    ...AHEAD_OF_TRAFFIC,
    intent: "possible",
    message: `${hasLastPods(leaving, service)}, whose targetPort the pods of ${next.name} lack.`,
    fix: `Point the Service at a port of ${next.name} first.`,
  };
}

/** The route's change may follow in the same apply. */
function stillRouted(route: Route, service: Service, leaving: Workload, next: Workload): Finding {
  return {
    ...AHEAD_OF_TRAFFIC,
    intent: "possible",
    message: `${hasLastPods(leaving, service)}, to which ${route.kind} ${route.name} still sends requests.`,
    fix: `Move that route to the Service of ${next.name} first.`,
  };
}
