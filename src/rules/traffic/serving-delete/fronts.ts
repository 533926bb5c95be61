/** Deleting what fronts an app: a Service, or a route. */

import { ROUTE_KINDS } from "../../../kinds/index.js";
import type { Backend, Route } from "../../../kinds/route.js";
import type { Service, ServicePort } from "../../../kinds/service.js";
import { isDeleting, type Named } from "../../../kube/meta.js";
import { servingPods, type Workload, wantsPods } from "../../../kube/workload.js";
import { portName, selectsPodsOf } from "../../../releases/services.js";
import { compare } from "../../../util/compare.js";
import { NONE } from "../../../util/json.js";
import { spend } from "../../../util/work-budget.js";
import type { Context, Finding } from "../../rule.js";
import { liveReleases } from "../../shared/removal.js";
import { lacksPort, routesTo } from "../../shared/routes.js";
import { isStrict } from "../../shared/strict.js";
import { waitForOtherDeletes } from "../concurrent-deletes.js";
import { howToRetire } from "../retire.js";
import { type App, appsOf, confirmed, readyWorkloads } from "./apps.js";
import { describe, outageOf } from "./findings.js";

export function judgeService(service: Service, context: Context): readonly Finding[] {
  const { namespace, name } = service;
  const selected = readyWorkloads(namespace, context).filter((workload) => selectsPodsOf(service, workload));
  const workloads = confirmed(selected, context);
  const [workload] = workloads;
  if (workload === undefined) return NONE;
  const strict = workloads.filter((each) => isStrict(each, context));

  const route = routesTo(service, context).find(isInUse);
  if (route !== undefined || service.isLoadBalancer) {
    const role = route ? `gets requests from ${route.kind} ${route.name}` : "holds a load balancer and its address";
    const first = route
      ? `Move ${route.kind} ${route.name} to another Service first`
      : "Keep it until no client uses that address";
    const fix = strict.length > 0 ? `${first}. ${howToRetire(strict)}` : "If that was not meant, create it again.";
    return [outageOf(workload, "possible", `Service ${name} ${role}, for ${describe(workload)}.`, fix)];
  }

  // Only strict makes anything of the rest, so other apps cost no more reads.
  const cutOff = appsOf(strict, context).find(
    (app) => isLast(service, app.services, context) && routesToOtherReleases(app, context).length === 0,
  );
  if (cutOff === undefined) return NONE;
  const message = `Service ${name} is the last one in front of ${describe(cutOff.workload)}.`;
  return [outageOf(cutOff.workload, "routine", message, `Create its new Service first. ${howToRetire(strict)}`)];
}

export function judgeRoute(route: Route, context: Context): readonly Finding[] {
  const { cluster } = context;
  // Its requests fall back to the main Ingress.
  if (route.hasFallback) return NONE;
  const backends = backendsOf(route);
  const services = context.untracked(() =>
    backends.flatMap((each) => cluster.get("Service", each.namespace, each.name) ?? []),
  );
  const routed = [...new Set(services.map(({ namespace }) => namespace))]
    .flatMap((namespace) => readyWorkloads(namespace, context))
    .filter((workload) => {
      spend(services.length);
      return services.some((service) => service.namespace === workload.namespace && selectsPodsOf(service, workload));
    });
  // Only strict makes anything of it, so other apps cost no more reads.
  const strict = confirmed(routed, context).filter((workload) => isStrict(workload, context));
  const apps = appsOf(strict, context).filter((app) => leadsTo(route, app.services));
  const namespaces = [route.namespace, ...apps.map(({ workload }) => workload.namespace)];
  const routes = liveRoutesTo(
    apps.flatMap((app) => app.services),
    namespaces,
    context,
  );

  const cutOff = apps.find((app) => {
    const toApp = routes.filter((each) => leadsTo(each, app.services));
    return isLast(route, toApp, context) && !routesToOtherReleases(app, context).some((each) => overlaps(each, route));
  });
  if (cutOff === undefined) return NONE;
  const { workload } = cutOff;
  const service = cutOff.services.find((each) => leadsTo(route, [each]));
  const message = `${route.kind} ${route.name} is the last route to ${describe(workload, service, workload.namespace !== route.namespace)}.`;
  const local = apps.map((app) => app.workload).filter(({ namespace }) => namespace === workload.namespace);
  return [outageOf(cutOff.workload, "routine", message, `Create its new route first. ${howToRetire(local)}`)];
}

/** Whether none of `all` is left without it. Of several that are deleted at once, the first in order stays. */
function isLast(leaving: Service | Route, all: readonly (Service | Route)[], context: Context): boolean {
  const others = all.filter((each) => rankOf(each) !== rankOf(leaving));
  if (others.length > 0 && others.every((each) => compare(rankOf(leaving), rankOf(each)) < 0))
    waitForOtherDeletes(context);
  return others.length === 0;
}

/** Tells objects apart, and puts a Service such as `db` before `db-metrics` and a headless one. */
function rankOf(object: Service | Route): string {
  return `${"isHeadless" in object && object.isHeadless} ${object.kind} ${object.name} ${object.namespace}`;
}

/** The routes to the app's other ready releases. Once traffic has moved there, this release's way in may go. */
function routesToOtherReleases({ workload, services }: App, context: Context): Route[] {
  if (workload.kind === "Pod") return [];
  const releases = liveReleases(
    { before: workload, after: undefined, left: 0, user: "", fieldManager: undefined },
    context,
  ).map(({ release }) => release);
  const isReady = (release: Workload): boolean => wantsPods(release) && servingPods(release) > 0;
  const theirs = appsOf(releases.filter(isReady), context).flatMap((app) => app.services);
  const onlyTheirs = theirs.filter(({ name }) => !services.some((service) => service.name === name));
  return liveRoutesTo(onlyTheirs, [workload.namespace], context);
}

/** Whether two routes take some of the same requests. */
function overlaps(a: Route, b: Route): boolean {
  const requestsOf = ({ hosts, rules }: Route): string[] =>
    rules.flatMap(({ matches }) => matches.map((match) => `${hosts} ${match}`));
  const taken = new Set(requestsOf(a));
  return requestsOf(b).some((request) => taken.has(request));
}

/**
 * The routes of these namespaces that send requests to one of the Services. Unlike `routesTo`, it also finds one
 * that the cache has not seen yet. Other namespaces do not count: any tenant could name the Service in a route.
 */
function liveRoutesTo(services: readonly Service[], namespaces: readonly string[], context: Context): Route[] {
  const { cluster } = context;
  const isWanted = (route: Route): boolean => isInUse(route) && leadsTo(route, services);
  const reads = [...new Set(services.length === 0 ? NONE : namespaces)].flatMap((namespace) =>
    ROUTE_KINDS.map((kind) => {
      const cached = context.untracked(() => cluster.list(kind, namespace)).filter(isWanted);
      return { cached, query: { kind, namespace, among: cached.map(({ name }) => name).sort() } };
    }),
  );
  context.prefetch(reads.map(({ query }) => query));
  return reads.flatMap(({ cached, query }) => context.live(query).records?.filter(isWanted) ?? cached);
}

function isInUse(route: Route): boolean {
  return !isDeleting(route) && !route.hasFallback;
}

function leadsTo(route: Route, services: readonly Service[]): boolean {
  const backends = backendsOf(route);
  spend(route.rules.length + backends.length * services.length);
  return backends.some(({ namespace, name, port }) =>
    services.some((each) => each.name === name && each.namespace === namespace && mayAnswerOn(each, port)),
  );
}

/** ingress-nginx also takes a Service's `targetPort` for its port. */
function mayAnswerOn(service: Service, port: Backend["port"]): boolean {
  const isTarget = ({ namedTarget, targetNumber }: ServicePort): boolean =>
    port === (namedTarget === undefined ? targetNumber : portName(namedTarget));
  return !lacksPort(service, port) || service.ports.some(isTarget);
}

function backendsOf({ namespace, rules }: Route): (Named & Pick<Backend, "port">)[] {
  return rules
    .flatMap(({ backends }) => backends)
    .flatMap(({ service, port }) =>
      service ? { name: service.name, namespace: service.namespace || namespace, port } : [],
    );
}
