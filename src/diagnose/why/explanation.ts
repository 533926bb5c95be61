/** What `rollguard why` answers, as it stands in its JSON, and what its parts work from. */
import type { Policy } from "../../config/policy.js";
import type { Node } from "../../kinds/node.js";
import type { Pod } from "../../kinds/pod.js";
import type { Workload } from "../../kube/workload.js";
import type { Source } from "../source.js";

export interface Cause {
  readonly cause:
    | "no-endpoints"
    | "held"
    | "crashing"
    | "image-pull"
    | "unschedulable"
    | "quota"
    | "pod-refused"
    | "missing-reference"
    | "not-started"
    | "not-ready"
    | "terminating"
    | "paused"
    | "unready-ordinal"
    | "partition"
    | "on-delete"
    | "stuck-scaling"
    | "in-progress";
  readonly message: string;
  readonly details: readonly string[];
  readonly waysOut: readonly WayOut[];
}

export interface WayOut {
  readonly text: string;
  /** For a POSIX shell. Absent where the text says what to edit. */
  readonly command?: string;
  /** The command shows more, and cures nothing. */
  readonly readOnly?: true;
}

export interface Explanation {
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  readonly healthy: boolean;
  /** For a Service or a route, the counts are of the pods behind it. */
  readonly wanted: number;
  /** Its pods of every template. Absent where they cannot be read. */
  readonly total: number | undefined;
  readonly ready: number;
  /** The pods at its current template. */
  readonly updated: number;
  readonly causes: readonly Cause[];
  /** What stops nothing now, but may stop the next rollout. */
  readonly warnings: readonly string[];
  readonly unseen: readonly string[];
}

/** What is found of one object. `failures` are the checks that could not be made. */
export interface Diagnosis extends Pick<Explanation, "wanted" | "total" | "ready" | "updated" | "causes" | "warnings"> {
  readonly failures: readonly string[];
}

export interface Inquiry {
  readonly source: Source;
  /** The webhook's. */
  readonly policy: Policy;
}

export interface RolloutState extends Inquiry {
  readonly workload: Workload;
  /** A Deployment's ReplicaSets, oldest first. */
  readonly sets: readonly Workload[];
  /** The one that has its template. */
  readonly current: Workload | undefined;
  /** Those that have not finished. Undefined where they cannot be read. */
  readonly pods: readonly Pod[] | undefined;
  /** Read only where a pod is unschedulable. Those that run its pods come first. */
  readonly nodes: readonly Node[] | undefined;
  readonly wanted: number;
  readonly ready: number;
  readonly updated: number;
}
