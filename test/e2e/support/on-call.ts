/** Holds `status` and `why` to what a namespace at rest shows. It works that out from the objects, with none of their code. */
import assert from "node:assert/strict";
import { delimiter, dirname } from "node:path";
import type { V1DaemonSetStatus, V1Service } from "@kubernetes/client-node";
import { ApiClient } from "../../../src/cluster/api-client.js";
import { DEFAULT_POLICY, type Policy } from "../../../src/config/policy.js";
import { LiveSource } from "../../../src/diagnose/live-source.js";
import { readStatus } from "../../../src/diagnose/status/read-status.js";
import { parseTarget } from "../../../src/diagnose/why/target.js";
import { explain } from "../../../src/diagnose/why/why.js";
import {
  type ControlPlane,
  collectionPath,
  conditionOf,
  consistently,
  eventually,
  isReady,
  type Manifest,
  type Pod,
  program,
  run,
  type Workload,
} from "../../harness/index.js";

/** The controllers' statuses follow the pods a moment later. */
const PATIENCE_MS = 15_000;
/** A pod that replaces a failing one takes a moment to fail too. */
const CURED_FOR_MS = 1000;
const KINDS = ["Deployment", "StatefulSet", "DaemonSet"];

/** Each as KIND/NAME. */
interface Troubles {
  /** Services that have no ready endpoint. */
  readonly dark: readonly string[];
  /** Workloads of which a pod is failing. */
  readonly failing: readonly string[];
  /** No Service is dark, and every workload has just the ready pods that it wants. */
  readonly isWell: boolean;
}

/**
 * Rejects where `status` misses a dark Service or a failing workload, or lists one while all is well, and where the
 * first cure of `why` does not mend the worst of them. It runs that cure, so call it last. `policy` is the webhook's.
 */
export async function assertOnCall(
  cluster: ControlPlane,
  namespace: string,
  policy: Policy = DEFAULT_POLICY,
): Promise<"well" | "cured" | "no cure offered"> {
  const client = await ApiClient.connect({ kubeconfig: cluster.kubeconfig });
  try {
    let worst: string | undefined;
    await eventually(async () => {
      const { dark, failing, isWell } = await troublesIn(cluster, namespace);
      const { noEndpoints, stalled, down, held } = await readStatus(new LiveSource(client), policy, namespace);
      const account = JSON.stringify({ dark, failing, noEndpoints, stalled, down, held });
      assert.deepEqual(noEndpoints.map(nameOf).sort(), dark, `status disagrees on Services: ${account}`);
      const listed = [...stalled, ...down, ...held].map(nameOf);
      assert(
        failing.every((name) => listed.includes(name)),
        `status misses a workload: ${account}`,
      );
      assert(!isWell || stalled.length === 0, `status lists a stall where all is well: ${account}`);
      worst = dark[0] ?? failing[0];
    }, PATIENCE_MS);
    if (worst === undefined) return "well";

    const target = worst;
    const said = await explain(new LiveSource(client), policy, { ...parseTarget([target]), namespace });
    const account = JSON.stringify(said);
    assert(!said.healthy, `why calls ${target} healthy: ${account}`);
    // An override is offered as a way past rollguard, and not as a cure.
    const cure = said.causes
      .flatMap(({ waysOut }) => waysOut)
      .find(({ command, readOnly }) => command && !readOnly && !command.includes("rollguard.dev/allow="));
    if (cure?.command === undefined) {
      const says = said.causes.some(({ details, waysOut }) => details.length + waysOut.length > 0);
      assert(says, `why offers no cure, and does not say what it could not tell: ${account}`);
      return "no cure offered";
    }
    const path = [dirname(program("kubectl")), dirname(program("helm")), process.env.PATH].join(delimiter);
    const pasted = await run("sh", ["-c", cure.command], {
      env: { KUBECONFIG: cluster.kubeconfig, HOME: cluster.dir, PATH: path },
    });
    assert.equal(pasted.code, 0, `${cure.command} failed: ${pasted.stderr}`);
    const isCured = async (): Promise<void> => {
      const { dark, failing } = await troublesIn(cluster, namespace);
      assert(![...dark, ...failing].includes(target), `${cure.command} did not cure ${target}: ${account}`);
    };
    await eventually(() => consistently(isCured, CURED_FOR_MS), PATIENCE_MS);
    return "cured";
  } finally {
    client.close();
  }
}

function nameOf({ kind, name }: { kind: string; name: string }): string {
  return `${kind}/${name}`;
}

async function troublesIn({ api }: ControlPlane, namespace: string): Promise<Troubles> {
  const list = <T extends Manifest>(kind: string): Promise<T[]> => api.list<T>(collectionPath(kind, namespace));
  const pods = (await list<Pod>("Pod")).filter(({ metadata }) => !metadata.deletionTimestamp);
  const workloads = (await Promise.all(KINDS.map((kind) => list<Workload>(kind)))).flat();
  const sets = await list<Workload>("ReplicaSet");
  const bare = [...sets, ...(await list<Workload>("ReplicationController"))].filter(
    ({ metadata }) => !metadata.ownerReferences,
  );
  const dark = (await list<Manifest & V1Service>("Service"))
    .filter((service) => isDark(service, pods, [...workloads, ...bare]))
    .map(({ metadata }) => `Service/${metadata.name}`);
  const podsOf = ({ kind, metadata: { name } }: Workload): Pod[] =>
    pods.filter(({ metadata: { ownerReferences, labels } }) => {
      const owner = kind === "Deployment" ? `${name}-${labels?.["pod-template-hash"]}` : name;
      return ownerReferences?.[0]?.name === owner;
    });
  const failing = workloads
    .filter((each) => podsOf(each).some(isFailing))
    .map(({ kind, metadata }) => `${kind}/${metadata.name}`);
  const isWhole = (each: Workload): boolean =>
    podsOf(each).length === (each.spec.replicas ?? (each.status as V1DaemonSetStatus).desiredNumberScheduled);
  const isRefused = sets.some((set) => conditionOf(set, "ReplicaFailure") !== undefined);
  return {
    dark: dark.sort(),
    failing,
    isWell: dark.length === 0 && !isRefused && pods.every(isReady) && workloads.every(isWhole),
  };
}

function isDark({ spec }: V1Service, pods: readonly Pod[], workloads: readonly Workload[]): boolean {
  const wanted = Object.entries(spec?.selector ?? {});
  const matches = (labels: Record<string, string> = {}): boolean =>
    wanted.every(([key, value]) => labels[key] === value);
  const selected = pods.filter(({ metadata }) => matches(metadata.labels));
  const hasPort = (pod: Pod): boolean =>
    (spec?.ports ?? [{ targetPort: 0 }]).some(
      ({ targetPort }) =>
        typeof targetPort !== "string" ||
        pod.spec.containers.some(({ ports }) => ports?.some(({ name }) => name === targetPort)),
    );
  const behind = workloads.filter(({ spec }) => matches(spec.template.metadata?.labels));
  const isAtZero = selected.length === 0 && behind.length > 0 && behind.every(({ spec }) => spec.replicas === 0);
  return (
    wanted.length > 0 &&
    !isAtZero &&
    !selected.some((pod) => (isReady(pod) || spec?.publishNotReadyAddresses) && hasPort(pod))
  );
}

function isFailing(pod: Pod): boolean {
  const states = JSON.stringify(pod.status ?? {});
  return !isReady(pod) && /"(Unschedulable|CrashLoopBackOff|ImagePullBackOff|CreateContainerConfigError)"/.test(states);
}
