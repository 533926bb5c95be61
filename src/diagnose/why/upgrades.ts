/** Which of a deploy tool's upgrades to go back to. The one before the last may be a refused attempt at the same release. */

import { deployToolOf } from "../../senders/recognise.js";
import type { RolloutState } from "./explanation.js";
import type { Revision } from "./revisions.js";

/**
 * The last upgrade that went through before the one that brought `next`, which is the revision after the one that
 * served. Undefined where the tool's records cannot be read, or no longer reach back that far.
 */
export async function lastGoodUpgrade(
  served: Revision,
  next: Revision | undefined,
  { workload, source }: RolloutState,
): Promise<number | undefined> {
  const records = deployToolOf(workload)?.rollback?.records(workload);
  // A revision that was used again keeps the time of its first use.
  if (records === undefined || next?.createdAt === undefined || next.createdAt < (served.createdAt ?? ""))
    return undefined;
  const { createdAt: broughtAt } = next;
  const upgrades = (await source.secretsLabelled(records.selector, records.namespace))
    .flatMap((secret) => {
      const upgrade = records.toUpgrade(secret);
      return upgrade !== undefined && (secret.createdAt ?? "") <= broughtAt ? upgrade : [];
    })
    .sort((a, b) => a.number - b.number);
  return upgrades.slice(0, -1).findLast(({ hasFailed }) => !hasFailed)?.number;
}
