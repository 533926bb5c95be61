/** Tells a pod that is failing from one that is starting, and from one that runs unready, as a standby does. */
import { isActive, type Pod } from "../kinds/pod.js";
import { isStartingReason } from "../kube/container-status.js";

export type PodFailure = "unschedulable" | "crashing" | "image-pull" | "not-started";

/** By the kubelet's reason for a container that is not running. */
const FAILURES = new Map<string | undefined, PodFailure>([
  ["CrashLoopBackOff", "crashing"],
  ["Error", "crashing"],
  ["RunContainerError", "crashing"],
  ["PostStartHookError", "crashing"],
  ["ErrImagePull", "image-pull"],
  ["ImagePullBackOff", "image-pull"],
  ["ErrImageNeverPull", "image-pull"],
  ["InvalidImageName", "image-pull"],
  ["ImageInspectError", "image-pull"],
  ["RegistryUnavailable", "image-pull"],
  ["SignatureValidationFailed", "image-pull"],
  ["CreateContainerConfigError", "not-started"],
  ["CreateContainerError", "not-started"],
]);

/** The kubelet forgets a container's crashes once it has run this long. */
const BACK_OFF_RESET_MS = 10 * 60_000;
/** The kubelet gives up an attempt to attach and mount a pod's volumes after this long. */
const MOUNT_TIMEOUT_MS = 123_000;
/** A tool that does not wait has sent the rest of its release by then. */
const PROVISIONING_MS = 60_000;

export function failureOf(pod: Pod, now: number): PodFailure | undefined {
  if (!isActive(pod) || pod.ready) return undefined;
  if (pod.unschedulable !== undefined) return "unschedulable";
  if (keepsRestarting(pod, now) && pod.waiting === undefined) return "crashing";
  return cannotMount(pod, now) ? "not-started" : FAILURES.get(pod.waiting);
}

export function isVisiblyFailing(pod: Pod, { now }: { readonly now: number }): boolean {
  return failureOf(pod, now) !== undefined;
}

/** A new pod may also wait for a ConfigMap or Secret that an operator is making, and start by itself once that exists. */
export function mayStillStart(pod: Pod, { now }: { readonly now: number }): boolean {
  const isNew = now - Date.parse(pod.createdAt ?? "") < PROVISIONING_MS;
  return failureOf(pod, now) === undefined || (isNew && pod.waiting === "CreateContainerConfigError");
}

/** A container that a probe keeps killing, or that crashes only after a while, is running most of the time. */
function keepsRestarting({ unready }: Pod, now: number): boolean {
  const { restarts = 0, lastExit } = unready?.container ?? {};
  return restarts >= 2 && lastExit !== undefined && now - (lastExit.at ?? now) < BACK_OFF_RESET_MS;
}

/** A failed mount shows only in Events. The status says no more than that the pod has no sandbox yet. */
function cannotMount({ waiting, unready, podSpec }: Pod, now: number): boolean {
  const hasVolume = podSpec.claims.length > 0 || podSpec.references.some(({ volume }) => volume !== undefined);
  return hasVolume && isStartingReason(waiting) && now - (unready?.withoutSandboxSince ?? now) > MOUNT_TIMEOUT_MS;
}
