import type { Sender } from "./sender.js";

const [RELEASE_NAME, RELEASE_NAMESPACE] = ["meta.helm.sh/release-name", "meta.helm.sh/release-namespace"];

/** A program that embeds Helm sends its own name as the field manager, so there only the mark tells. */
export const helm = {
  name: "Helm",
  fieldManagers: ["helm"],
  marks: [{ annotation: RELEASE_NAME }],
  source: "the chart or its values",
  cannotWait: true,
  stopsAfter: ["CREATE"],
  appliesAfterWorkloads: ["PriorityClass", "RuntimeClass", "CustomResource"],
  // Helm 3 even reports success.
  forgetsRefusedDelete: true,
  howToDeleteLater:
    "If an upgrade replaces it, annotate it with helm.sh/resource-policy=keep, and delete it once the new one is ready.",
  hookMark: { annotation: "helm.sh/hook" },
  keepMarks: [{ annotation: "helm.sh/resource-policy", value: /^\s*keep\s*$/i }],
  rollback: {
    annotations: [RELEASE_NAMESPACE],
    commands({ annotations, namespace }) {
      // A name that starts with a dash would be read as an option.
      const name = (annotations[RELEASE_NAME] ?? "").replace(/^-+/, "");
      const command = (verb: string): string[] => [
        "helm",
        "-n",
        annotations[RELEASE_NAMESPACE] ?? namespace,
        verb,
        name,
      ];
      return { undo: command("rollback"), history: command("history") };
    },
    records: ({ annotations, namespace }) => ({
      namespace: annotations[RELEASE_NAMESPACE] ?? namespace,
      selector: "owner=helm",
      toUpgrade: ({ labels: { name, version = "", status } }) =>
        name === annotations[RELEASE_NAME] && /^\d{1,9}$/.test(version)
          ? { number: Number(version), hasFailed: status !== "deployed" && status !== "superseded" }
          : undefined,
    }),
  },
} as const satisfies Sender;
