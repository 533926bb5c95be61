/** Offers a rollback, but only to a revision that is known to have served and would not meet the same fault. */

import type { PodSpec } from "../../kube/pod-spec.js";
import { toPodSpec } from "../../kube/pod-spec.js";
import { formatQuantity } from "../../kube/quantity.js";
import { entriesOf } from "../../kube/resources.js";
import type { Workload } from "../../kube/workload.js";
import { failureOf } from "../../releases/failing.js";
import { commandOn } from "../../rules/shared/phrases.js";
import type { RollbackTarget } from "../../rules/shared/rollback.js";
import { historyCommand, rollbackOf } from "../../rules/shared/rollback.js";
import { isOrdered, revisionOf } from "../../rules/shared/statefulset-pods.js";
import { effectivePodsOf, podAsWritten } from "../../scheduling/effective-pod.js";
import { chargeOf, costUnder, surelyCovers, usedByOthers } from "../../scheduling/quota.js";
import { deployToolOf } from "../../senders/recognise.js";
import { asObject, type JsonObject, mapObjects, NONE, sameValue } from "../../util/json.js";
import { kubectl, listOf } from "../../util/text.js";
import type { Cause, RolloutState, WayOut } from "./explanation.js";
import { type Revision, revisionsOf } from "./revisions.js";
import { scan } from "./scan.js";
import { servicesBackTo } from "./services-back.js";
import { lastGoodUpgrade } from "./upgrades.js";

type Advice = Pick<Cause, "details" | "waysOut">;

const NO_ADVICE: Advice = { details: NONE, waysOut: NONE };
/** What these find stops a template's pods whatever else runs. */
export const TEMPLATE_RULES = ["missing-reference", "never-fits", "unit-mistake", "quota", "limit-range"];

const ofContainers = (spec: JsonObject, ...fields: string[]): unknown =>
  [spec.initContainers, spec.containers].map((list) => mapObjects(list, (each) => fields.map((field) => each[field])));

/** The part of a pod spec that decides whether it meets a cause. For any other cause, that is all of it. */
const DECIDED_BY: Readonly<Partial<Record<Cause["cause"], (spec: JsonObject) => unknown>>> = {
  "image-pull": (spec) => [
    ofContainers(spec, "image", "imagePullPolicy"),
    spec.imagePullSecrets,
    spec.serviceAccountName,
  ],
  quota: (spec) => [ofContainers(spec, "resources"), spec.resources, spec.priorityClassName, spec.runtimeClassName],
  unschedulable: (spec) => ({ ...spec, initContainers: [], containers: ofContainers(spec, "resources", "ports") }),
};

/** `causes` are those that a bad template could be behind. */
export async function adviseRollback(rollout: RolloutState, causes: readonly Cause[]): Promise<Advice> {
  const { workload, wanted, source } = rollout;
  const revisions = await revisionsOf(rollout);
  const [old, current] = [revisions.filter((each) => !each.isCurrent), revisions.find((each) => each.isCurrent)];
  const failures = ({ pods }: Revision) => pods.flatMap((pod) => failureOf(pod, source.state.time) ?? NONE);
  const serving = old.filter(({ ready }) => ready > 0);
  const isRefused = causes.some(({ cause }) => cause === "quota" || cause === "pod-refused");
  // The way back has been taken already, or the fault is not the template's.
  if (current?.hasServed && (serving.length === 0 || (failures(current).length === 0 && !isRefused))) return NO_ADVICE;
  if (old.length === 0) return NO_ADVICE;

  const history = [{ text: "List its revisions", command: historyCommand(workload) }];
  const known = serving.length > 0 ? serving : old.filter(({ hasServed }) => hasServed);
  // The failed revision's pods may hold the room that an unschedulable one lacks.
  const isSound = (revision: Revision): boolean => failures(revision).every((failure) => failure === "unschedulable");
  const target = known.findLast(isSound) ?? known.at(-1);
  if (target === undefined) {
    const numbers = listOf(old.map(({ number }) => `${number}`).reverse(), 10);
    const detail = `No rollback is offered, since rollguard cannot tell whether an earlier revision ever served. There ${old.length > 1 ? "are revisions" : "is revision"} ${numbers}.`;
    return { details: [detail], waysOut: history };
  }
  const earlier = await templateOf(target, rollout);
  if (target.ready < wanted) {
    const obstacle = isSound(target) ? await obstacleTo(earlier, causes, rollout) : "Its pods are failing too.";
    if (obstacle)
      return { details: [`A rollback to revision ${target.number} would not help. ${obstacle}`], waysOut: NONE };
  }
  const upgrade = await lastGoodUpgrade(target, revisions[revisions.indexOf(target) + 1], rollout);
  const back = { revision: target.number, isPrevious: target === old.at(-1), upgrade };
  return { details: NONE, waysOut: waysBack(back, earlier.template, rollout) };
}

/** A revision's template as a record, and as it was written. A snapshot has only the record, of a ReplicaSet. */
interface Earlier {
  readonly template: PodSpec | undefined;
  readonly written: JsonObject | undefined;
}

async function templateOf({ kind, name }: Revision, { workload, sets, source }: RolloutState): Promise<Earlier> {
  const object = await source.objectOf(kind, { namespace: workload.namespace, name });
  const written = object && asObject(asObject(asObject(object.data).spec ?? object.spec).template);
  const template = written
    ? toPodSpec(written, workload.template.path)
    : sets.find((set) => set.name === name)?.template;
  return { template, written };
}

/** Why new pods of an earlier revision would fail, where that can be seen. */
async function obstacleTo(
  { template, written: earlier }: Earlier,
  causes: readonly Cause[],
  rollout: RolloutState,
): Promise<string | undefined> {
  const { workload, source } = rollout;
  // A deploy tool's rollback also brings back the ConfigMaps and Secrets of that time.
  const restoresMore = deployToolOf(workload) !== undefined;

  const { findings } = template ? await scan({ ...workload, template }, rollout) : { findings: NONE };
  const fault = findings.find(({ rule, action }) =>
    rule === "missing-reference" ? !restoresMore : action === "deny" && TEMPLATE_RULES.includes(rule),
  );
  if (fault !== undefined) return fault.message;
  const taken = template && !restoresMore && workload.ready === 0 ? quotaTaken(template, rollout) : undefined;
  if (taken !== undefined) return taken;

  const kind = (["Deployment", "StatefulSet", "DaemonSet"] as const).find((each) => each === workload.kind);
  const own = kind && earlier && (await source.objectOf(kind, workload));
  if (!own) return undefined;
  const [before, after] = [asObject(earlier.spec), asObject(asObject(asObject(own.spec).template).spec)];
  const isShared = ({ cause }: Cause): boolean => {
    const partOf = DECIDED_BY[cause];
    return partOf ? sameValue(partOf(before), partOf(after)) : !restoresMore && sameValue(before, after);
  };
  const faults = causes.filter(({ cause }) => cause !== "held" && cause !== "not-ready");
  return faults.length > 0 && faults.every(isShared) ? "It does not differ in what is failing." : undefined;
}

/** The same release may have given the quota that an earlier template needs to another workload. */
function quotaTaken(template: PodSpec, { workload, pods, source }: RolloutState): string | undefined {
  const { cluster } = source.state;
  const [pod] = effectivePodsOf(template, workload, cluster);
  for (const quota of cluster.list("ResourceQuota", workload.namespace)) {
    for (const [key, hard] of pods && surelyCovers(quota, pod) ? entriesOf(quota.hard) : NONE) {
      const own = (pods ?? NONE).reduce((sum, each) => sum + costUnder(quota, key, podAsWritten(each.podSpec)), 0n);
      const [needed, others] = [chargeOf(pod, key), usedByOthers(quota, key, own)];
      if (needed === 0n || needed + others <= hard) continue;
      const [needs, used, most] = [needed, others, hard].map((amount) => formatQuantity(key, amount));
      return `One of its pods needs ${needs} of ${key}, and others now use ${used} of the ${most} that ResourceQuota ${quota.name} allows.`;
    }
  }
  return undefined;
}

function waysBack(target: RollbackTarget, earlier: PodSpec | undefined, rollout: RolloutState): WayOut[] {
  const { workload, pods = NONE, source } = rollout;
  const { command, instruction, caveat } = rollbackOf(workload, target);
  // An ordered StatefulSet waits for the failed revision's pod to be ready before it would replace it.
  const failed = (isOrdered(workload) ? pods : NONE)
    .filter((pod) => !pod.ready && revisionOf(pod) !== workload.stateful?.currentRevision)
    .map(({ name }) => name);
  const clear =
    failed.length === 0 ? undefined : kubectl(workload.namespace, "delete", "pod", "--wait=false", ...failed);
  const text = `Roll back to revision ${target.revision}, which served`;
  const history = caveat === undefined ? NONE : [{ text: caveat, command: historyCommand(workload) }];
  if (command === undefined) {
    const then = clear ? [{ text: "Then delete what the failed revision left", command: clear }] : NONE;
    return [{ text: `${text}: ${instruction}.` }, ...then, ...history];
  }
  const isByTool = deployToolOf(workload) !== undefined;
  // A deploy tool brings its Services back too, and may fail on another object after it has written this one.
  const patches = earlier && !isByTool ? servicesBackTo(earlier, workload, source.state.cluster) : NONE;
  const steps = [text, clear && "delete what the failed one left", patches.length > 0 && "point its Service back"];
  const commands = [earlier && isByTool && dropAccount(earlier, workload), command, clear, ...patches].filter(Boolean);
  return [{ text: steps.filter(Boolean).join(", and "), command: commands.join(isByTool ? "; " : " && ") }, ...history];
}

/** The API server copies `serviceAccountName` to an older field, from which it fills it in again once a tool removes it. */
function dropAccount(earlier: PodSpec, workload: Workload): string | undefined {
  const hasAccount = ({ references }: PodSpec): boolean => references.some(({ kind }) => kind === "ServiceAccount");
  if (hasAccount(earlier) || !hasAccount(workload.template)) return undefined;
  const spec = { template: { spec: { serviceAccountName: null, serviceAccount: null } } };
  return commandOn(workload, "patch", "--patch", JSON.stringify({ spec }));
}
