import type { Sender } from "./sender.js";

const [SOURCE_ID, ORIGINAL_REPLICAS] = [
  "kubectl.kubernetes.io/update-source-id",
  "kubectl.kubernetes.io/original-replicas",
];

/** It applies in the order of the files, and goes on after a refusal. It prunes an ApplySet only where there was none. */
export const kubectl: Sender = {
  name: "kubectl",
  fieldManagers: ["kubectl*"],
  marks: [{ label: "applyset.kubernetes.io/part-of" }],
};

export const rollingUpdate: Sender = {
  name: "kubectl rolling-update",
  releases: {
    annotations: [SOURCE_ID, ORIGINAL_REPLICAS],
    replaces: ({ annotations }) => annotations[SOURCE_ID]?.split(":")[0],
    isReplacing: ({ annotations }) => annotations[ORIGINAL_REPLICAS] !== undefined,
  },
};
