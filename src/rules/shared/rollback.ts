/** Words the way back to a revision that served, for denials and for `why`. */
import type { Workload } from "../../kube/workload.js";
import { deployToolOf } from "../../senders/recognise.js";
import { shellWord } from "../../util/text.js";
import { commandOn } from "./phrases.js";

export interface RollbackTarget {
  /** As `kubectl rollout history` numbers it. */
  readonly revision: number;
  /** No other template came between it and the current one. */
  readonly isPrevious: boolean;
  /** The number that the workload's deploy tool has for it, where that is known. */
  readonly upgrade?: number | undefined;
}

/** One of `command` and `instruction` is present. */
interface Rollback {
  readonly command?: string;
  /** Completes "To roll back, …". */
  readonly instruction?: string;
  /** What to check in `historyCommand`'s list. */
  readonly caveat?: string;
}

/** `fieldManager` is that of the request under review, which may show a tool that has left no mark yet. */
export function rollbackOf(
  workload: Workload,
  { revision, isPrevious, upgrade }: RollbackTarget,
  fieldManager?: string,
): Rollback {
  const tool = deployToolOf(workload, fieldManager);
  if (tool === undefined) {
    // A bare `rollout undo` goes back one revision, which after two failed releases is the first of them.
    const undo = commandOn(workload, "rollout undo", `--to-revision=${revision}`);
    // kubectl refuses to roll back a paused Deployment.
    return { command: workload.paused ? `${commandOn(workload, "rollout resume")} && ${undo}` : undo };
  }
  // The tool would undo `rollout undo`, or conflict with it at its next upgrade.
  const instruction = `restore its last good template in ${tool.source}`;
  const undo = deployToolOf(workload)?.rollback?.commands(workload).undo.map(shellWord).join(" ");
  if (undo === undefined) return { instruction };
  if (upgrade !== undefined) return { command: `${undo} ${upgrade}` };
  // A request of the tool's own is one more upgrade.
  if (!isPrevious || fieldManager !== undefined) {
    return { instruction, caveat: `Or give "${undo}" the number of the last good upgrade, which this lists` };
  }
  return {
    command: undo,
    caveat:
      "That takes back one upgrade. If there were more since, add the number of the last good one, which this lists",
  };
}

export function historyCommand(workload: Workload): string {
  const words = deployToolOf(workload)?.rollback?.commands(workload).history;
  return words?.map(shellWord).join(" ") ?? commandOn(workload, "rollout history");
}
