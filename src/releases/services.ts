/** The Services in front of a workload's pods. */

import type { Service, ServicePort } from "../kinds/service.js";
import type { PodSpec } from "../kube/pod-spec.js";
import type { Labels } from "../kube/selector.js";
import { selects } from "../kube/selector.js";
import type { Workload } from "../kube/workload.js";
import type { ClusterView, Indexer } from "../store/cluster-view.js";
import { NOTHING } from "../util/json.js";
import { spend } from "../util/work-budget.js";

/** Each label as KEY=VALUE. */
export function labelPairs(labels: Labels = NOTHING): string[] {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`);
}

/** A selected pod has every label of the selector, so one of them is enough to find the Service by. */
const BY_SELECTOR: Indexer<Service> = {
  name: "selector-label",
  keysOf: ({ selector }) => labelPairs(selector?.labels).slice(0, 1),
};

/** The cached Services that select the workload's pods. */
export function servicesOf(workload: Workload, cluster: ClusterView): Service[] {
  return labelPairs(workload.template.labels)
    .flatMap((pair) => cluster.byIndex("Service", workload.namespace, BY_SELECTOR, pair))
    .filter((service) => selectsPodsOf(service, workload));
}

export function selectsPodsOf({ selector }: Service, { template }: Workload): boolean {
  return selects(selector, template.labels);
}

/** Whether the Service balances over ready pods. A headless one often lists the peers of several roles instead. */
export function balancesTraffic({ followsReadiness, isHeadless }: Service, cluster: ClusterView): boolean {
  const isKnown = ["spec.clusterIP", "spec.ports.targetPort"].every((path) => cluster.knowsField("Service", path));
  return isKnown && followsReadiness && !isHeadless;
}

/** Whether the pods of both would be endpoints of the same ports. A worker may share only its server's metrics port. */
export function servesBoth(service: Service, a: Workload, b: Workload): boolean {
  if (!selectsPodsOf(service, a) || !selectsPodsOf(service, b)) return false;
  spend(service.ports.length * (1 + a.template.namedPorts.length + b.template.namedPorts.length));
  const portsOf = ({ template }: Workload): boolean[] =>
    service.ports.map(({ namedTarget }) => namedTarget === undefined || template.namedPorts.includes(namedTarget));
  const [ofA, ofB] = [portsOf(a), portsOf(b)];
  return ofA.includes(true) && ofA.every((isServed, index) => isServed === ofB[index]);
}

/** Whether a pod has the port that a named `targetPort` asks for. A number needs no declaring. */
export function hasPort({ namedPorts }: Pick<PodSpec, "namedPorts">, { namedTarget }: ServicePort): boolean {
  spend(1 + namedPorts.length);
  return namedTarget === undefined || namedPorts.includes(namedTarget);
}

export function hasAnyPort(podSpec: Pick<PodSpec, "namedPorts">, ports: readonly ServicePort[]): boolean {
  return ports.length === 0 || ports.some((port) => hasPort(podSpec, port));
}

/** What Services find a template's pods by. */
export function addressOf({ template: { labels, namedPorts, portNumbers } }: Workload): unknown {
  return [labels, namedPorts, portNumbers];
}

type DeclaredPorts = Pick<PodSpec, "namedPorts" | "portNumbers">;

export function declaresPort(podSpec: DeclaredPorts, port: ServicePort): boolean {
  spend(podSpec.portNumbers.length);
  return port.namedTarget === undefined ? podSpec.portNumbers.includes(port.targetNumber) : hasPort(podSpec, port);
}

/** A pod may listen on a number that it does not declare, so a number is dropped only where another takes its place. */
export function dropsPort(old: DeclaredPorts, next: DeclaredPorts, port: ServicePort): boolean {
  if (!declaresPort(old, port) || declaresPort(next, port)) return false;
  const had = new Set(old.portNumbers);
  return port.namedTarget !== undefined || next.portNumbers.some((number) => !had.has(number));
}

/** Whether pods that declare `next` serve one of these ports in place of those that declare `old`. */
export function keepsAnyPort(old: DeclaredPorts, next: DeclaredPorts, ports: readonly ServicePort[]): boolean {
  return ports.length === 0 || ports.some((port) => hasPort(next, port) && !dropsPort(old, next, port));
}

/** Whether the Service will send its traffic to the workload's new pods, in place of pods that declare `old`. */
export function takesOver(next: Workload, old: DeclaredPorts, service: Service, ports = service.ports): boolean {
  return selectsPodsOf(service, next) && keepsAnyPort(old, next.template, ports);
}

/** A named port as people write it, with its protocol unless that is TCP. */
export function portName(namedPort = ""): string {
  return namedPort.replace(/\/TCP$/, "");
}
