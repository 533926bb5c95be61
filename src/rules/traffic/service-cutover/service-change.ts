/** A Service whose selector or `targetPort` moves. */

import type { Change } from "../../../change/change.js";
import type { Pod } from "../../../kinds/pod.js";
import type { Service, ServicePort } from "../../../kinds/service.js";
import { formatSelector } from "../../../kube/selector.js";
import type { Workload } from "../../../kube/workload.js";
import { isVisiblyFailing } from "../../../releases/failing.js";
import { portName } from "../../../releases/services.js";
import { deployToolOf } from "../../../senders/recognise.js";
import { NONE, NOTHING, sameValue } from "../../../util/json.js";
import { listOf, plural } from "../../../util/text.js";
import type { Context, Finding } from "../../rule.js";
import { whyNotReady } from "../../shared/phrases.js";
import { judgeDroppedPorts, movesRoutedPort } from "./dropped-port.js";
import { isServing, mayListen, podsBehind, podsOnPorts, prefetchPods } from "./endpoints.js";
import { reselect, waitForPods } from "./fixes.js";
import { blockedBy, factsOfOldBackend } from "./old-backend.js";

type Words = Pick<Finding, "message" | "fix" | "path">;

/** Tools apply a Service before its workload, so the pods or the port may be next in the same apply. */
const AHEAD_OF_PODS = { intent: "possible", liftedBy: [{ role: "route" }] } as const;

export function judgeService({ before, after, fieldManager }: Change<"Service">, context: Context): readonly Finding[] {
  if (!before?.selector || !after?.selector || !after.followsReadiness) return NONE;
  const findings = judgeMove(before, after, fieldManager, context);
  return findings.length > 0 ? findings : judgeDroppedPorts(before, after, context);
}

function judgeMove(
  before: Service,
  after: Service,
  fieldManager: string | undefined,
  context: Context,
): readonly Finding[] {
  const { cluster } = context;
  const isReselected = !sameValue(before.selector, after.selector);
  const oldPortOf = portPairing(before);
  const moved = after.ports.filter((port) => {
    const old = oldPortOf(port);
    if (port.namedTarget !== undefined) return isReselected || port.namedTarget !== old?.namedTarget;
    return (
      old !== undefined && old.namedTarget === undefined && (isReselected || old.targetNumber !== port.targetNumber)
    );
  });
  if (!isReselected && moved.length === 0) return NONE;

  prefetchPods([before, after], context);
  const [serving, selected] = [podsBehind(before, context)?.filter(isServing), podsBehind(after, context)];
  if (serving === undefined || selected === undefined) return NONE;
  const ready = podsOnPorts(serving, before.ports, cluster);
  const [first] = ready;
  if (first === undefined) return NONE;
  const factsOf = (ports: readonly ServicePort[]): Omit<Finding, keyof Words> => ({
    ...factsOfOldBackend([{ service: before, ports, pods: ready }], after.namespace, context),
    harm: "outage",
    isCertain: true,
    takesLastPod: true,
  });

  const endpoints = podsOnPorts(selected, after.ports, cluster);
  const keepsEndpoint = endpoints.some(isServing);
  const selectsReadyPod = selected.some(isServing);
  if (isReselected && !keepsEndpoint && (endpoints.length > 0 || !selectsReadyPod)) {
    const facts = factsOf(before.ports);
    const selector = after.selector && formatSelector(after.selector);
    const move = `Service ${after.name} would move from ${plural(ready.length, "ready pod")} to ${selector}`;
    const blocked = blockedBy(facts.workload, before, after, context);
    if (selected.length === 0)
      return [
        { ...facts, ...AHEAD_OF_PODS, ...toNoPod(move, before, after, facts.workload, fieldManager), ...blocked },
      ];
    const words = toUnreadyPods(move, after, selectsReadyPod ? endpoints : selected, fieldManager);
    // The route's move to the new port only warns, and would lead nowhere without this write.
    if (!selected.some((pod) => isVisiblyFailing(pod, context)) && movesRoutedPort(before, after, context))
      return [{ ...facts, ...words, ...AHEAD_OF_PODS, ...blocked }];
    const liftedBy = [{ role: selectsReadyPod ? "route" : "release" }] as const;
    return [{ ...facts, ...words, liftedBy, ...blocked }];
  }

  // A port that is added beside working ones may come before its container's.
  const lost = moved.find((port) => {
    const old = oldPortOf(port);
    const wasServed = !keepsEndpoint || (old !== undefined && podsOnPorts(serving, [old], cluster).length > 0);
    const listens = (pod: Pod): boolean => mayListen(pod, port, first, old);
    return wasServed && !podsOnPorts(selected, [port], cluster).filter(isServing).some(listens);
  });
  if (lost === undefined) return NONE;
  const old = oldPortOf(lost);
  return [
    { ...factsOf(old ? [old] : before.ports), ...AHEAD_OF_PODS, ...toNoPort(after, lost, selected.filter(isServing)) },
  ];
}

/** Clients name a Service's port by its name or by its number, so a port keeps its identity while one of them stays. */
function portPairing({ ports }: Service): (port: ServicePort) => ServicePort | undefined {
  const byName = new Map(ports.map((port) => [port.name, port]));
  const byNumber = new Map(ports.map((port) => [port.port, port]));
  return ({ name, port }) => byName.get(name) ?? byNumber.get(port);
}

function toNoPod(
  move: string,
  before: Service,
  after: Service,
  workload: Workload | undefined,
  fieldManager: string | undefined,
): Words {
  const words = { message: `${move}, which matches no pod yet.`, path: ["spec", "selector"] };
  const [old, next] = [before.selector?.labels ?? NOTHING, after.selector?.labels ?? NOTHING];
  // A workload's selector cannot change, so a label that is in it belongs to another workload.
  const fixed = workload?.selector?.labels ?? NOTHING;
  if (workload === undefined || Object.keys(next).some((key) => key in fixed && fixed[key] !== next[key]))
    return { ...words, fix: "It has no endpoint until one is ready: start the pods first." };
  const widen = reselect(before, workload, fieldManager, (key) => (old[key] === next[key] ? old[key] : undefined));
  return {
    ...words,
    fix: `Start those pods first. If ${workload.name} is to get these labels, first select its old and new pods: ${widen}`,
  };
}

function toUnreadyPods(move: string, service: Service, pods: readonly Pod[], fieldManager: string | undefined): Words {
  const path = ["spec", "selector"];
  return {
    message: `${move}, which has 0 of ${pods.length} ready${whyNotReady(pods)}.`,
    fix: waitForPods(service, path, deployToolOf(service, fieldManager)),
    path,
  };
}

function toNoPort(service: Service, port: ServicePort, ready: readonly Pod[]): Words {
  const names = (ready[0]?.podSpec.namedPorts ?? NONE).map(portName);
  const choice = names.length === 0 ? "" : `Name a port that they have (${listOf(names)}). `;
  const [subject, pods] = [`Port ${port.port} of Service ${service.name}`, plural(ready.length, "ready pod")];
  const path = ["spec", "ports", service.ports.indexOf(port), "targetPort"];
  if (port.namedTarget === undefined) {
    return {
      message: `${subject} would send its requests to the port ${port.targetNumber}, which none of its ${pods} declares.`,
      fix: "If they listen there, declare it in their template. To move a port, first set targetPort to the container's port name, and then roll out the new number.",
      path,
    };
  }
  return {
    message: `${subject} would have no endpoint: none of its ${pods} has a port named ${portName(port.namedTarget)}.`,
    fix: `${choice}To rename a port, first set targetPort to the container's port number, and then roll out the new name.`,
    path,
  };
}
