/** What rollguard knows of a tool that writes to a cluster. Each tool's file fills in only what is true of it. */

/** The part of an object on which tools leave their marks. */
export interface Marked {
  readonly labels: Readonly<Partial<Record<string, string>>>;
  readonly annotations: Readonly<Partial<Record<string, string>>>;
}

/** A label or an annotation. With `value`, it counts only where that matches, and stands for the part that matched. */
export type Mark = ({ readonly label: string } | { readonly annotation: string }) & { readonly value?: RegExp };

export interface Sender {
  readonly name: string;

  // How it is recognised. In accounts and field managers, `*` stands for any text.
  readonly accounts?: readonly string[];
  readonly fieldManagers?: readonly string[];
  /** On all that it applies. The value of the first one present is equal for the objects that it applies together. */
  readonly marks?: readonly Mark[];
  /** For a tool that carries out what others declared. Only its account can give it one of these roles. */
  readonly role?: "autoscaler" | "control-plane" | "restore" | "restart";

  // How it writes.
  /** Where its manifests are edited, for a tool that would undo a kubectl command, or conflict with it. */
  readonly source?: string;
  /** It leaves alone the fields that kubectl writes under this field manager. */
  readonly toleratedFieldManager?: string;
  /** It dry-runs a whole commit before it applies any of it, so that no object sees another. */
  readonly dryRunsFirst?: boolean;
  /** It does not wait between the writes of a release, and may undo them all after one refusal. */
  readonly cannotWait?: boolean;
  /** The writes after whose refusal it applies nothing more of the release. */
  readonly stopsAfter?: readonly ("CREATE" | "UPDATE")[];
  /** The kinds that it applies after workloads. "CustomResource" stands for every custom kind. */
  readonly appliesAfterWorkloads?: readonly string[];
  /** It does not try a refused delete again, in some versions at least. */
  readonly forgetsRefusedDelete?: boolean;
  /** A sentence on how to make it delete an old object only once the new one serves. */
  readonly howToDeleteLater?: string;
  /** It does not prune an object that has one of these. */
  readonly keepMarks?: readonly Mark[];
  /** It deletes an object that has one of these, and creates it again, where an update is refused as invalid. */
  readonly replaceMarks?: readonly Mark[];
  /** The commands that take back the last upgrade of the release that an object belongs to, and that list its upgrades. */
  readonly rollback?:
    | {
        readonly annotations: readonly string[];
        commands(object: Marked & { readonly namespace: string }): Record<"undo" | "history", readonly string[]>;
        records(object: Marked & { readonly namespace: string }): UpgradeRecords;
      }
    | undefined;
  /** It does not show the API server's warnings to anybody. */
  readonly hidesWarnings?: boolean;

  // What its marks on other people's objects mean.
  readonly releases?: ReleaseMarks;
  /** On a Service that it points at pods which are still starting, by a plan of its own. */
  readonly steeringMark?: Mark;
  /** On a Service, or an autoscaler, whose workload gets its first pod only once requests come. */
  readonly scaleFromZeroMark?: Mark;
  /** On the copy that stands in for a workload while someone develops it. */
  readonly standInMark?: Mark;
  /** On a workload whose pods wait in its queue, for which it finds the room and the quota. */
  readonly queueMark?: Mark;
  /** On an object that it deletes and creates again with each release. */
  readonly hookMark?: Mark;
  /** The key of the node selector with which it idles a DaemonSet. */
  readonly idleSelector?: string;
  /** The API group of its resources, whose annotations it copies to the workloads that they own. */
  readonly copiesAnnotationsFrom?: string;
}

/** The Secrets in which a tool records the upgrades of one release. Only their metadata is read. */
export interface UpgradeRecords {
  readonly namespace: string;
  readonly selector: string;
  /** Undefined for a Secret of another release. The `undo` command takes the number as its last word. */
  toUpgrade(secret: Marked): { readonly number: number; readonly hasFailed: boolean } | undefined;
}

export interface Release extends Marked {
  readonly name: string;
  readonly owner: { readonly kind: string } | undefined;
}

/** For a tool that makes one workload for each release. Each reader gives undefined for another's workload. */
export interface ReleaseMarks {
  /** Those that the readers below use. The cache keeps no annotation that nothing names. */
  readonly annotations?: readonly string[];
  /** Equal for all releases of one app. Not needed where they share an owner. */
  readonly app?: (release: Release) => string | undefined;
  /** A number that is higher for a newer release. */
  readonly revision?: (release: Release) => string | undefined;
  /** The name of the workload of the same kind whose traffic this one takes over, for a tool that marks only one. */
  readonly replaces?: (release: Release) => string | undefined;
  /** Goes with `replaces`: whether this user's step may follow a successor that was created a moment ago. */
  readonly isReplacing?: (release: Release, user: string) => boolean;
  /** Whether its step notes that the whole app is to have no pod. */
  readonly isAppOff?: (release: Release) => boolean;
}
