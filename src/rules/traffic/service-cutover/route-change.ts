/** An Ingress, HTTPRoute or VirtualService whose traffic moves from ready pods to a backend that has none. */

import type { Change } from "../../../change/change.js";
import type { RouteKind } from "../../../kinds/index.js";
import type { Route } from "../../../kinds/route.js";
import type { ServicePort } from "../../../kinds/service.js";
import { mayStillStart } from "../../../releases/failing.js";
import { workloadsBehind } from "../../../releases/family-index.js";
import type { SourceTool } from "../../../senders/recognise.js";
import { deployToolOf } from "../../../senders/recognise.js";
import { groupBy } from "../../../util/group-by.js";
import { NONE } from "../../../util/json.js";
import { plural, truncate } from "../../../util/text.js";
import type { Context, Finding } from "../../rule.js";
import { whyNotReady } from "../../shared/phrases.js";
import type { BackendState, Target } from "./backend-states.js";
import { statesOf } from "./backend-states.js";
import { mayListen } from "./endpoints.js";
import { waitForPods } from "./fixes.js";
import type { OldBackend } from "./old-backend.js";
import { blockedBy, factsOfOldBackend, wantedBehind } from "./old-backend.js";
import type { Move, Share } from "./route-moves.js";
import { movesOf } from "./route-moves.js";

const MOST_FINDINGS = 5;

/** The rule is run again after each round of reads, and pairing thousands of rules is most of its work. */
const MOVES = new WeakMap<Route, readonly Move[]>();

type Unserved = Extract<BackendState, { state: "unready" | "no-port" | "absent" }>;

/** A move that sends requests where no pod will answer them. */
interface Outage {
  readonly move: Move;
  /** Where the rule's requests go today. */
  readonly old: readonly OldBackend[];
  readonly target: Target;
  readonly backend: Unserved;
  /** The part of the rule's requests that no pod will answer. */
  readonly part: number;
  /** Every backend of the rule has pods, and none of them is ready. */
  readonly hasOnlyUnready: boolean;
}

export function judgeRoute({ before, after, fieldManager }: Change<RouteKind>, context: Context): readonly Finding[] {
  if (before === undefined || after === undefined) return NONE;
  const moves = MOVES.get(after) ?? movesOf(before, after);
  MOVES.set(after, moves);
  const targets = moves.flatMap(({ from, to }) => [...from, ...to]).flatMap(({ target }) => target ?? []);
  const states = statesOf(targets, context);
  const outages = moves.flatMap((move) => outageOf(move, states, context) ?? []);
  const mistakes = groupBy(outages, ({ target, part }) => `${target.key} ${part === 1}`);
  const rankOf = ({ part, hasOnlyUnready }: Outage): number => Number(part === 1) + Number(hasOnlyUnready);
  return [...mistakes.values()]
    .sort(([a], [b]) => rankOf(b) - rankOf(a))
    .slice(0, MOST_FINDINGS)
    .map((alike) => {
      const moreRules = alike.reduce((sum, { move }) => sum + move.count, -1);
      return findingOf(alike[0], moreRules, after, deployToolOf(after, fieldManager), context);
    });
}

function isUnserved(backend: BackendState | undefined): backend is Unserved {
  return backend !== undefined && backend.state !== "ready" && backend.state !== "unknown";
}

function outageOf(move: Move, states: ReadonlyMap<string, BackendState>, context: Context): Outage | undefined {
  const found = ({ target }: Pick<Share, "target">): BackendState | undefined => target && states.get(target.key);
  const from = move.from.map(found);
  const stateOf = (share: Pick<Share, "target">): BackendState | undefined => afterMove(found(share), from);
  const target = move.gaining.find((each) => isUnserved(stateOf({ target: each })));
  const backend = stateOf({ target });
  if (target === undefined || !isUnserved(backend)) return undefined;
  const old = from.flatMap((each): OldBackend | readonly never[] => {
    if (each?.state === "ready") return each;
    const service = backend.state === "no-port" && each && "service" in each ? each.service : undefined;
    return service && wantedBehind(service, context).length > 0 ? { service, ports: NONE, pods: NONE } : NONE;
  });
  if (old.length === 0) return undefined;
  const unserved = move.to.filter((share) => isUnserved(stateOf(share)));
  const part = unserved.length === move.to.length ? 1 : unserved.reduce((sum, share) => sum + share.part, 0);
  return {
    move,
    old,
    target,
    backend,
    part,
    hasOnlyUnready: move.to.every((each) => stateOf(each)?.state === "unready"),
  };
}

/** Ready pods serve nothing on a port number that only their next template declares. */
function afterMove(
  backend: BackendState | undefined,
  from: readonly (BackendState | undefined)[],
): BackendState | undefined {
  const old = from.find((each) => each?.state === "ready");
  const [oldPod] = old?.pods ?? NONE;
  if (backend?.state !== "ready" || old === undefined || oldPod === undefined) return backend;
  const { service, ports, pods } = backend;
  const [first] = ports;
  const listens = (port: ServicePort): boolean => pods.some((pod) => mayListen(pod, port, oldPod, old.ports[0]));
  if (first === undefined || from.includes(backend) || ports.some(listens)) return backend;
  return { state: "absent", service, lack: `has no pod that declares its targetPort ${first.targetNumber}` };
}

function findingOf(
  outage: Outage,
  moreRules: number,
  route: Route,
  tool: SourceTool | undefined,
  context: Context,
): Finding {
  const { move, old, target, backend, part, hasOnlyUnready } = outage;
  const ready = old.reduce((sum, { pods }) => sum + pods.length, 0);
  const isCertain = part === 1 && !route.hasFallback;
  const facts = {
    ...(isCertain && factsOfOldBackend(old, route.namespace, context)),
    harm: "outage",
    isCertain,
    takesLastPod: isCertain,
    // The Service, its port or its pods may be next in the same apply.
    intent: hasOnlyUnready ? undefined : "possible",
  } as const;
  const { label, path } = move.rule;
  const isLocal = target.namespace === route.namespace;
  const rules = `${label && ` for ${truncate(label, 80)}`}${moreRules === 0 ? "" : ` (and in ${plural(moreRules, "more rule")})`}`;
  const moved =
    part === 1
      ? `move all requests${rules}${ready === 0 ? "" : ` from ${plural(ready, "ready pod")}`}`
      : `send ${Number((part * 100).toPrecision(3))}% of requests${rules}`;
  const subject = `${route.kind} ${route.name} would ${moved} to Service ${isLocal ? "" : `${target.namespace}/`}${target.name}`;
  const to = isLocal && backend.state !== "no-port" ? backend.service : undefined;
  const blocked = to && old[0] && blockedBy(facts.workload, old[0].service, to, context);
  if (backend.state !== "unready") {
    const fix = "They fail until it has a ready endpoint: check the name and port, and start the backend first.";
    return {
      ...facts,
      message: `${subject}, which ${backend.lack}.`,
      fix,
      path,
      liftedBy: [{ role: "route" }],
      ...blocked,
    };
  }
  const { service, pods } = backend;
  // The author of a route may have no right to the pods of another namespace.
  const lack = isLocal ? `0 of ${pods.length} ready${whyNotReady(pods)}` : "no ready pod";
  const objects = [service, ...context.untracked(() => workloadsBehind(service, context.cluster))];
  return {
    ...facts,
    message: `${subject}, which has ${lack}.`,
    fix: waitForPods(service, path, tool),
    path,
    liftedBy: [{ role: "route", objects, isStarting: pods.every((each) => mayStillStart(each, context)) }],
    ...blocked,
  };
}
