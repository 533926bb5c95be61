import type { Change } from "../../../change/change.js";
import type { RouteKind } from "../../../kinds/index.js";
import { ROUTE_KINDS } from "../../../kinds/index.js";
import type { FamilyKind } from "../../../releases/family-index.js";
import { FAMILY_KINDS } from "../../../releases/family-index.js";
import { NONE } from "../../../util/json.js";
import type { Finding, Rule } from "../../rule.js";
import { removalOf } from "../../shared/removal.js";
import { scanService } from "./dark-service.js";
import { judgeLastBackend } from "./last-backend.js";
import { judgeRoute } from "./route-change.js";
import { judgeService } from "./service-change.js";
import { judgeTemplate } from "./template-change.js";

/** Asks of a change whether each Service and route that has ready endpoints keeps them. */
export const serviceCutover: Rule<FamilyKind | RouteKind | "Service"> = {
  id: "service-cutover",
  summary: "Traffic moved to, or left on, a release with no ready pod.",
  defaultAction: "deny",
  keepsLastPod: true,
  kinds: [...FAMILY_KINDS, ...ROUTE_KINDS, "Service"],
  needs: ["Service"],

  check(change, context) {
    if (change.kind === "Service" && change.operation === "SCAN" && change.after)
      return scanService(change.after, context);
    if (change.before === undefined) return NONE;
    switch (change.kind) {
      case "Service":
        return afterRefusal(judgeService(change, context), change);
      case "Ingress":
      case "HTTPRoute":
      case "VirtualService":
        return afterRefusal(judgeRoute(change, context), change);
      default: {
        const removal = removalOf(change, context);
        return removal?.left === 0
          ? judgeLastBackend(removal, context)
          : afterRefusal(judgeTemplate(change, context), change);
      }
    }
  },
};

/** The pods that a move is ahead of will not come, where their sender has had them refused. */
function afterRefusal(findings: readonly Finding[], { refusedSuccessor }: Change): readonly Finding[] {
  if (refusedSuccessor === undefined) return findings;
  const { kind, name } = refusedSuccessor;
  return findings.map((finding) => ({
    ...finding,
    intent: undefined,
    message: `${finding.message} The next release, ${kind} ${name}, was refused less than ten minutes ago.`,
    fix: `Once ${name} has been admitted, apply again. Otherwise: ${finding.fix}`,
  }));
}
