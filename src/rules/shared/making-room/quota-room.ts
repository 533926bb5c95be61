/** Whether the quotas admit a new pod beside the old ones. */

import type { ResourceQuota } from "../../../kinds/resource-quota.js";
import type { PodSpec } from "../../../kube/pod-spec.js";
import type { Quantity } from "../../../kube/quantity.js";
import type { Workload } from "../../../kube/workload.js";
import { type EffectivePod, effectivePodsOf, podAsWritten } from "../../../scheduling/effective-pod.js";
import { costUnder, usedByOthers } from "../../../scheduling/quota.js";
import { groupBy } from "../../../util/group-by.js";
import type { Context } from "../../rule.js";
import { soundLedger } from "../ledger.js";
import { type Handover, inLedger, nextPodOf } from "./handover.js";

type QuotaNeed = "independent" | "needs-old-pods" | undefined;
/** An amount under one key of one quota. */
type Usage = (quota: ResourceQuota, key: string) => Quantity;

/** For a successor that has no pod yet. Undefined where every quota admits one. */
export function quotaNeed(handover: Handover, context: Context): QuotaNeed {
  const { successor, staying, leaving } = handover;
  const [old, going] = [usageOfPods(staying), usageOfPods(leaving)];
  const need = needUnder(handover, (quota, key) => usedByOthers(quota, key, going(quota, key)), old, context);
  if (need === undefined) return undefined;

  // A quota's status counts a pod before it exists, and for a moment after it has gone.
  const ledger = soundLedger(context);
  const gone = new Set(ledger && inLedger(handover, ledger, context).others);
  const present = [...(ledger?.inNamespace(successor.namespace) ?? [])].filter((pod) => !gone.has(pod));
  const used = usageOfPods(present.map(({ profile }) => profile));
  if (ledger === undefined || needUnder(handover, used, old, context) !== need) context.waitForCluster();
  return need;
}

/** The same from templates alone, for a source that holds no pods. */
export function quotaNeedOfTemplates(successor: Workload, old: readonly Workload[], context: Context): QuotaNeed {
  const counts = new Map(
    old.map((release) => [effectivePodsOf(release.template, release, context.cluster)[0], release.replicas]),
  );
  return needUnder({ successor, old }, (quota, key) => quota.used[key] ?? 0n, usageOf(counts), context);
}

function needUnder(
  { successor, old }: Pick<Handover, "successor" | "old">,
  used: Usage,
  usedByOld: Usage,
  context: Context,
): QuotaNeed {
  const cost = usageOf(new Map([[nextPodOf(successor, old, context.cluster), 1]]));
  let need: QuotaNeed;
  for (const quota of context.cluster.list("ResourceQuota", successor.namespace)) {
    for (const key in quota.hard) {
      const [asked, hard] = [cost(quota, key), quota.hard[key] ?? 0n];
      const excess = asked === 0n ? 0n : used(quota, key) + asked - hard;
      if (excess <= 0n) continue;
      if (asked > hard || excess > usedByOld(quota, key)) return "independent";
      need = "needs-old-pods";
    }
  }
  return need;
}

function usageOfPods(pods: readonly { readonly podSpec: PodSpec }[]): Usage {
  const bySpec = groupBy(pods, ({ podSpec }) => podSpec);
  return usageOf(new Map(Array.from(bySpec, ([podSpec, { length }]) => [podAsWritten(podSpec), length])));
}

function usageOf(counts: ReadonlyMap<EffectivePod, number>): Usage {
  return (quota, key) =>
    [...counts].reduce((total, [pod, count]) => total + costUnder(quota, key, pod) * BigInt(count), 0n);
}
