import type { Service } from "../../../kinds/service.js";
import { formatSelector, labelValue } from "../../../kube/selector.js";
import type { Workload } from "../../../kube/workload.js";
import { isPartOfRelease } from "../../../senders/marks.js";
import type { SourceTool } from "../../../senders/recognise.js";
import { deployToolOf } from "../../../senders/recognise.js";
import { formatPath, type JsonPath } from "../../../util/json.js";
import { kubectl } from "../../../util/text.js";
import { commandOn } from "../../shared/phrases.js";

/** The field managers of `kubectl apply`, on the server and on the client. */
const APPLIES: readonly unknown[] = ["kubectl", "kubectl-client-side-apply"];

/** For a move to the unready pods of a Service. `path` is the field that moves, in an object that `tool` deploys. */
export function waitForPods({ namespace, selector }: Service, path: JsonPath, tool: SourceTool | undefined): string {
  if (tool !== undefined) return `Keep ${formatPath(path)} as it was in ${tool.source} until one of them is ready.`;
  const flag = `--selector=${selector === undefined ? "" : formatSelector(selector)}`;
  return `Switch once one of them is ready: ${kubectl(namespace, "get", "pods", flag)}`;
}

/** For a successor that needs what the old pods hold. */
export function selectBoth(service: Service, old: Workload): string {
  return `first make Service ${service.name} select the pods of both, on a port that both have, and then remove ${old.name}.`;
}

/**
 * How to give a Service the selector of `workload`. Each of its own keys takes the value that `valueFor` gives, or goes.
 * The next apply would undo a patch, or conflict with it, so after an apply this names the field.
 */
export function reselect(
  service: Service,
  workload: Workload,
  fieldManager: string | undefined,
  valueFor: (key: string) => string | undefined,
): string {
  const own = Object.keys(service.selector?.labels ?? {}).map((key) => [key, valueFor(key) ?? null]);
  const selector: Record<string, string | null> = { ...Object.fromEntries(own), ...workload.selector?.labels };
  const isApplied = APPLIES.includes(fieldManager) || isPartOfRelease(service);
  const source = deployToolOf(service, fieldManager)?.source ?? (isApplied ? "its manifest" : undefined);
  if (source === undefined) return commandOn(service, "patch", "-p", JSON.stringify({ spec: { selector } }));
  const kept = Object.entries(selector).filter(([, value]) => value !== null);
  return `in ${source}, set spec.selector of Service ${service.name} to ${JSON.stringify(Object.fromEntries(kept))}.`;
}

export function podLabelOf({ template }: Workload, key: string): string | undefined {
  return labelValue(template.labels, key);
}
