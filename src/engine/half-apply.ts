/**
 * One release often changes a template and its Service or route together, in any order. Refusing one half, where the
 * other is admitted, leaves a Service with no endpoint.
 */

import { isWorkloadChange } from "../change/change.js";
import type { RecordOf } from "../kinds/index.js";
import type { Pod } from "../kinds/pod.js";
import type { Service } from "../kinds/service.js";
import { selects } from "../kube/selector.js";
import type { Workload } from "../kube/workload.js";
import { isCopiedFromOwner, isSameObject, servingPods } from "../kube/workload.js";
import { relationOf } from "../releases/family.js";
import type { FamilyKind } from "../releases/family-index.js";
import { candidatesFor, FAMILY_KINDS, workloadsBehind } from "../releases/family-index.js";
import { addressOf, declaresPort, hasAnyPort, labelPairs, selectsPodsOf, servicesOf } from "../releases/services.js";
import type { Context } from "../rules/rule.js";
import { podsQuery } from "../rules/shared/removal.js";
import { lacksPort, localBackendsOf, routesTo } from "../rules/shared/routes.js";
import { releaseOf } from "../senders/marks.js";
import { NONE, sameValue } from "../util/json.js";
import type { Situation } from "./situation.js";

/** Of one release, which are read again for `stopsHalfway`. */
const MOST_SERVICES = 32;

export function isHalfAnApply({ finding, change, context }: Situation): boolean {
  if (finding.followsPods) return true;
  if (finding.templateFault === undefined || !finding.liftedBy?.length || !isWorkloadChange(change)) return false;
  const { before, after } = change;
  if (after === undefined || before?.identity.equals(after.identity)) return false;
  if (before === undefined && context.untracked(() => isAwaited(after, context))) return true;
  const replaced = before === undefined ? servingReleasesOf(after, context) : [before];
  const isDown = before === undefined ? replaced.length > 0 : servingPods(before) === 0;
  const isMoving = before !== undefined && !sameValue(addressOf(before), addressOf(after));
  if (!isDown && !isMoving) return false;

  return liveServicesOf([...replaced, after], context).some(
    (service) =>
      (before !== undefined && !sameValue(usedBy(service, before), usedBy(service, after))) ||
      (isDown && selectsPodsOf(service, after) && hasNoEndpoint(service, context)),
  );
}

/**
 * The sender would stop here, after it has moved a Service and before it has written the template or the route that
 * goes with it. The fault of this workload would then take down another, and no later attempt would get further.
 */
export function stopsHalfway({ finding, change, context, sender }: Situation): boolean {
  if (change.dryRun || finding.templateFault === undefined || !isWorkloadChange(change)) return false;
  const { after, operation } = change;
  const release = after && sender?.stopsAfter?.some((each) => each === operation) && releaseOf(after, sender);
  if (after === undefined || sender === undefined || !release) return false;
  const ofRelease = <K extends FamilyKind | "Service">(kind: K): RecordOf<K>[] =>
    context
      .untracked(() => context.cluster.list(kind, after.namespace))
      .filter((each) => releaseOf(each, sender) === release);
  const others = FAMILY_KINDS.flatMap(ofRelease).filter(
    (each) => !isCopiedFromOwner(each) && !isSameObject(each, after),
  );
  const serving = others.filter((each) => servingPods(each) > 0);
  if (serving.length === 0) return false;

  const services = readAgain(ofRelease("Service").slice(0, MOST_SERVICES), context);
  const ahead = services.filter((service) => ![after, ...others].some((each) => reaches(service, each)));
  if (serving.some((workload) => isLeftBehind(workload, ahead, services))) return true;
  return services.some((service) =>
    routesTo(service, context)
      .filter((route) => releaseOf(route, sender) === release)
      .flatMap(localBackendsOf)
      .some((backend) => backend.service?.name === service.name && lacksPort(service, backend.port)),
  );
}

/** Whether one of the Services that are `ahead` of their pods may have been this workload's, and it has no other. */
function isLeftBehind(workload: Workload, ahead: readonly Service[], services: readonly Service[]): boolean {
  const own = labelPairs(workload.template.labels);
  return (
    ahead.some(({ selector }) => labelPairs(selector?.labels).some((pair) => own.includes(pair))) &&
    !services.some((service) => reaches(service, workload))
  );
}

/** The same where no mark tells what belongs to a release. There a workload with no port is taken for a worker. */
export function hasLostItsService(workload: Workload, ahead: readonly Service[], { cluster }: Context): boolean {
  const isServer = servingPods(workload) > 0 && workload.template.portNumbers.length > 0;
  return isServer && !isCopiedFromOwner(workload) && isLeftBehind(workload, ahead, servicesOf(workload, cluster));
}

/** Whether a Service has left a serving workload for this new one, whatever their names are. */
function isAwaited(next: Workload, context: Context): boolean {
  const { cluster } = context;
  const ahead = servicesOf(next, cluster).filter(
    (service) => reaches(service, next) && !workloadsBehind(service, cluster).some((each) => reaches(service, each)),
  );
  const others = ahead.length === 0 ? NONE : FAMILY_KINDS.flatMap((kind) => cluster.list(kind, next.namespace));
  return others.some((each) => hasLostItsService(each, ahead, context));
}

/** Whether the Service selects the template, and targets a port of it. One that declares no port may listen on any. */
function reaches(service: Service, workload: Workload): boolean {
  const declared = usedBy(service, workload);
  return declared !== false && (declared.includes(true) || workload.template.portNumbers.length === 0);
}

/** Which of the Service's ports the workload's pods declare. False where it does not select them. */
function usedBy(service: Service, workload: Workload): boolean[] | false {
  return selectsPodsOf(service, workload) && service.ports.map((port) => declaresPort(workload.template, port));
}

/** Read live, since the Service may have been changed a moment ago, from one template's labels to the other's. */
function liveServicesOf(workloads: readonly Workload[], context: Context): Service[] {
  const cached = context.untracked(() => workloads.flatMap((each) => servicesOf(each, context.cluster)));
  return readAgain([...new Set(cached)], context);
}

function readAgain(services: readonly Service[], context: Context): Service[] {
  const queries = services.map(({ namespace, name }) => ({ kind: "Service", namespace, name }) as const);
  context.prefetch(queries);
  return queries.flatMap((query) => context.live(query).records ?? NONE).filter((each) => each.followsReadiness);
}

/** A new workload that takes over from another is no first install: its Service has had endpoints. */
function servingReleasesOf(workload: Workload, context: Context): Workload[] {
  const { releaseKeys } = context.settings;
  const candidates = context.untracked(() => candidatesFor(workload, context.cluster, releaseKeys, NONE));
  return candidates.filter((other) => servingPods(other) > 0 && relationOf(workload, other, releaseKeys, NONE));
}

export function hasNoEndpoint(service: Service, context: Context): boolean {
  const pods = context.live(podsQuery(service)).records;
  const isEndpoint = ({ ready, labels, podSpec }: Pod): boolean =>
    ready && selects(service.selector, labels) && hasAnyPort(podSpec, service.ports);
  return pods !== undefined && !pods.some(isEndpoint);
}
