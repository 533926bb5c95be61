/** Does what denials say, as a developer would who knows nothing else of rollguard. */
import { delimiter, dirname } from "node:path";
import type { V1ContainerPort, V1ServiceSpec } from "@kubernetes/client-node";
import { type Manifest, program, run, sleep, type Workload } from "../../harness/index.js";
import { ROUTE_VERSIONS } from "../custom-kinds.js";
import { idOf, isWorkload, without } from "./app.js";
import type { Play } from "./play.js";
import type { Review } from "./witness.js";

const NEEDED = /(?:ConfigMap|ServiceAccount) ([a-z0-9-]+)[^.]* first\b|quota raised/g;
const REFERENCE = /^(ConfigMap|ServiceAccount)\//;
const FREES_ROOM = /frees that room.* first/;
const SELECTOR = /set spec\.selector of Service (\S+) to (\{.*?\})/;
const PATCH = /kubectl -n \S+ patch .*?'\{.*?\}'/;
const IF_RELABELLED = /If (\S+) is to get these labels.*/;
const IF_ROLLED_BACK = /If each rollback removes .*?and then remove \S+\./;
const SELECT_BOTH = /make Service (\S+) select the pods of both/;
const KEEP = /resource-policy=keep/;
const REMOVE_LATER = /remove it once the successor exists|and then remove (\S+)\./;
const PORT_NAME = /targetPort to the container's port name/;
const PORT_NUMBER = /targetPort to the container's port number/;
const BOTH_PORTS = /(new|this) port beside|keep port \d+/i;
const OR_DELETE = /or delete the route if it has been replaced/;
const RETIRE = /kubectl (-n \S+ )?(annotate|label) .*/;
/** By then a sender that is still at work is waiting for its pods. */
const WAITING_MS = 10_000;
const IN_SOURCE_TOO = /set it to false there too/;
/** Says that this write must wait for the rest of the release. */
const WAIT = /as it was|\bfirst\b|\buntil\b|\bonce\b/i;
const RETRY = /\bretry\b|\b(apply|upgrade|sync|try) again\b/i;

function portOf(object: Manifest): V1ContainerPort | undefined {
  return (object as Workload).spec?.template?.spec.containers[0]?.ports?.[0];
}

export class Steps {
  /** How the next, interim release differs from the wanted one: an object's version, or undefined to leave it out. */
  private readonly interim = new Map<string, Manifest | undefined>();
  /** Those of them that the latest denials have said to edit. */
  private readonly amended = new Set<string>();
  private readonly sent: Manifest[];
  /** The old workloads that a denial has said to remove once a successor needs their room. */
  private readonly inTheWay = new Set<string>();
  /** The old workloads that Helm has been told to keep until their successors are ready. */
  private readonly kept = new Set<string>();
  /** The objects whose delete has been refused although the whole release ran. */
  private readonly leftOver = new Set<string>();

  private hasRemoved = false;

  constructor(private readonly play: Play) {
    this.sent = [...play.first];
  }

  /** Sends the next release, and removes by hand what the denials have said to. Resolves to the denials of either. */
  async take(): Promise<Review[]> {
    const { play } = this;
    const release = this.release();
    const denials = await play.attempt(release, () => this.send(release));
    // What the old workload refers to is held until it has gone, and leads no traffic to it.
    const isSwitched = [...this.interim.keys()].every((id) => REFERENCE.test(id));
    const isDue = (id: string): boolean =>
      (this.kept.has(id) && isSwitched && play.view.runs(release.filter(portOf))) ||
      (this.inTheWay.has(id) && !play.view.runs(release));
    const old = this.dropped(release).find((each) => isDue(idOf(each)));
    return denials.length > 0 || old === undefined ? denials : play.attempt(release, () => this.remove(old));
  }

  /** Helm may wait for a workload that needs the room of a kept one, which is to go once its successor is ready. */
  private async send(release: Manifest[]): Promise<string | undefined> {
    const sending = this.play.sender.send(release);
    const kept = this.dropped(release).find((each) => this.kept.has(idOf(each)));
    const isWaiting = kept && (await Promise.race([sending.then(() => false), sleep(WAITING_MS).then(() => true)]));
    if (isWaiting && this.play.view.runs(release.filter(portOf))) await this.remove(kept);
    return sending;
  }

  /** The objects of the first release that `release` lacks, and the cluster still has. */
  private dropped(release: Manifest[]): Manifest[] {
    return without(this.play.first, release).filter((each) => this.play.view.live(each));
  }

  private async remove(object: Manifest): Promise<string | undefined> {
    this.play.trace.push(`STEP: delete ${idOf(object)} by hand`);
    this.hasRemoved = true;
    return (await this.play.ns.delete(object)).message || undefined;
  }

  private release(): Manifest[] {
    const wanted = new Map<string, Manifest | undefined>(this.play.next.map((object) => [idOf(object), object]));
    const objects = [...new Map([...wanted, ...this.interim]).values()].filter((each) => each !== undefined);
    this.sent.push(...objects);
    return objects;
  }

  /** After an interim release or a delete by hand, the wanted release is sent again. False if there was neither. */
  resume(): boolean {
    const isDue = this.interim.size > 0 || this.hasRemoved;
    this.interim.clear();
    this.hasRemoved = false;
    return isDue;
  }

  /** Resolves to whether any denial gave a step. A step that changes an object counts for more than one that holds it back. */
  async follow(denials: Review[]): Promise<boolean> {
    const unanswered: Review[] = [];
    const before = new Map(this.interim);
    this.amended.clear();
    for (const review of denials) if (!(await this.change(review))) unanswered.push(review);
    const held = unanswered.filter(({ denial = "" }) => WAIT.test(denial.replace(/.*To override.*/, "")));
    for (const { id } of held.filter(({ id }) => this.interim.get(id) === before.get(id))) {
      this.interim.set(id, this.standing(id));
      this.play.trace.push(`STEP: leave ${id} as it is for now`);
    }
    return (
      held.length > 0 || unanswered.length < denials.length || denials.some(({ denial = "" }) => RETRY.test(denial))
    );
  }

  private async change({ id, operation, denial = "" }: Review): Promise<boolean> {
    const { sender, trace } = this.play;
    // An override would ship anything, so it is no step.
    const offered = denial.replace(/.*To override.*/, "");
    const isRolledBack = this.kept.has(id) && !this.play.view.runs(this.play.next.filter(portOf));
    const whole = isRolledBack ? offered : offered.replace(IF_ROLLED_BACK, "");
    if (operation === "DELETE" && this.isMeantToGo(id) && RETIRE.test(whole)) return this.retire(denial);
    if (operation === "DELETE" && this.play.view.runs(this.play.next)) this.leftOver.add(id);
    const [isInTheWay, holder] = REMOVE_LATER.exec(whole) ?? [];
    const named = this.play.first.find((each) => isWorkload(each) && each.metadata.name === holder);
    if (isInTheWay) this.inTheWay.add(named ? idOf(named) : id);
    const fix = whole.replace(IF_RELABELLED, (step, name) => (this.isUpdated(name) ? step : ""));
    if (fix.includes("PruneLast=true") && sender.pruneLast === false) {
      sender.pruneLast = true;
      trace.push("STEP: PruneLast=true");
      return true;
    }
    const needed = operation === "DELETE" ? [] : [...fix.matchAll(NEEDED)].map(([, name = "cpu"]) => name);
    const isNeeded = needed.length > 0;
    if (isNeeded && this.sendAhead(({ metadata }) => needed.includes(metadata.name))) return true;
    const isStale = (each: Manifest): boolean => fix.includes(`to which ${each.kind} ${each.metadata.name} sends`);
    const stale = OR_DELETE.test(fix) ? this.dropped(this.play.next).find(isStale) : undefined;
    if (stale !== undefined) return (await this.remove(stale)) === undefined;
    const isNeighbour = (each: Manifest): boolean =>
      idOf(each) !== id && isWorkload(each) && this.isUpdated(each.metadata.name);
    if (FREES_ROOM.test(fix) && this.sendAhead(isNeighbour)) return true;
    const [, shared] = SELECT_BOTH.exec(fix) ?? [];
    if (shared !== undefined) return this.selectBoth(`Service/${shared}`);
    if (KEEP.test(fix) && !this.kept.has(id))
      return this.play.first.some((each) => isWorkload(each) && idOf(each) === id) && this.keep(id);
    const [, name, selector] = SELECTOR.exec(fix) ?? [];
    if (selector !== undefined) return this.amend(`Service/${name}`, () => ({ selector: JSON.parse(selector) }));
    if (PATCH.test(fix)) return this.paste(PATCH.exec(fix)?.[0]);

    const service = id.startsWith("Service/") ? id : `Service/${/Service ([a-z0-9-]+)/.exec(fix)?.[1]}`;
    if (PORT_NUMBER.test(fix)) return this.targetByNumber(service);
    if (PORT_NAME.test(fix)) return this.retarget(service, this.standingPort()?.name);
    const [old] = (this.standing(service)?.spec as V1ServiceSpec | undefined)?.ports ?? [];
    // A sender that goes on has stored what was needed since, so the same release is tried again.
    if (!BOTH_PORTS.test(fix) || old === undefined) return isNeeded && !WAIT.test(fix);
    return this.amend(service, ({ ports: [port = old] = [] }) => ({
      ports: port.port === old.port ? [port] : [{ ...port, name: "old", port: old.port }, port],
    }));
  }

  /** Nobody points a Service at a number and moves the container off it in one release, so that move waits. */
  private targetByNumber(service: string): boolean {
    const containerPort = this.standingPort()?.containerPort;
    const web = structuredClone(this.play.next.find(portOf));
    if (containerPort === undefined || web === undefined) return false;
    if (this.isUpdated(web.metadata.name)) {
      Object.assign(portOf(web) ?? {}, { containerPort });
      this.interim.set(idOf(web), web);
    }
    return this.retarget(service, containerPort);
  }

  /** As the first release's workload has it now. */
  private standingPort(): V1ContainerPort | undefined {
    const web = this.play.first.find(portOf);
    return web && portOf(this.play.view.live(web) ?? web);
  }

  private retarget(service: string, targetPort: string | number | undefined): boolean {
    return this.amend(service, ({ ports }) => ({ ports: ports?.map((port) => ({ ...port, targetPort })) }));
  }

  private selectBoth(service: string): boolean {
    const [old, next] = [this.play.first, this.play.next].map((release) => release.find(portOf) as Workload);
    const [from, to] = [old, next].map((each) => each && portOf(each));
    const labels = Object.entries(old?.spec.template.metadata?.labels ?? {});
    const selector = Object.fromEntries(
      labels.filter(([key, value]) => next?.spec.template.metadata?.labels?.[key] === value),
    );
    this.amend(service, () => ({ selector }));
    return this.retarget(service, from?.name === to?.name ? from?.name : from?.containerPort);
  }

  /** Whether the release keeps the workload of this name, as opposed to replacing it. */
  private isUpdated(name: string): boolean {
    const { first, next } = this.play;
    return without(first, without(first, next)).some((each) => isWorkload(each) && each.metadata.name === name);
  }

  private keep(id: string): Promise<boolean> {
    this.kept.add(id);
    return this.paste(`kubectl -n ${this.play.ns.name} annotate ${id} helm.sh/resource-policy=keep`);
  }

  private retire(denial: string): Promise<boolean> {
    if (IN_SOURCE_TOO.test(denial)) {
      const workloads = [...this.play.next, ...this.sent].filter(isWorkload);
      for (const { metadata } of workloads) metadata.annotations = { "rollguard.dev/strict": "false" };
    }
    return this.paste(RETIRE.exec(denial)?.[0].replace("=say why", "=retired"));
  }

  /** In a teardown everything is. So is a route that no other replaces, and what every other step has left over. */
  private isMeantToGo(id: string): boolean {
    const { next } = this.play;
    return (
      next.length === 0 ||
      this.leftOver.has(id) ||
      (`${id.split("/")[0]}` in ROUTE_VERSIONS && !next.some(({ kind }) => kind in ROUTE_VERSIONS))
    );
  }

  /** The version of an object that the cluster has now. */
  private standing(id: string): Manifest | undefined {
    const { view } = this.play;
    // A pasted patch may have changed a Service's selector.
    const asPatched = (object: Manifest): Manifest => {
      const { selector } = (view.live(object)?.spec ?? {}) as V1ServiceSpec;
      return object.kind === "Service" ? { ...object, spec: { ...(object.spec as object), selector } } : object;
    };
    const versions = this.sent.filter((object) => idOf(object) === id).map(asPatched);
    return versions.findLast((object) => view.isStored(object));
  }

  /** Makes a release of just these objects, and of what other denials have just asked for. False if there are none that the cluster lacks. */
  private sendAhead(isWanted: (object: Manifest) => boolean): boolean {
    const { first, next, view, trace } = this.play;
    const ahead = next.filter((object) => isWanted(object) && !view.isStored(object));
    if (ahead.length === 0) return false;
    const others = [...first, ...next].map(idOf).filter((id) => !this.amended.has(id));
    for (const id of others) this.interim.set(id, this.standing(id));
    for (const object of ahead) this.interim.set(idOf(object), object);
    trace.push(`STEP: send only ${ahead.map(idOf).join(", ")}`);
    return true;
  }

  /** Edits a Service in the source, or puts back one that the release drops. */
  private amend(id: string, edit: (spec: V1ServiceSpec) => V1ServiceSpec): boolean {
    const service = this.interim.get(id) ?? this.play.next.find((each) => idOf(each) === id) ?? this.standing(id);
    if (service === undefined) return false;
    const spec = service.spec as V1ServiceSpec;
    this.interim.set(id, { ...service, spec: { ...spec, ...edit(spec) } });
    this.amended.add(id);
    this.play.trace.push(`STEP: for now give ${id} ${JSON.stringify(edit(spec))}`);
    return true;
  }

  private async paste(command: string | undefined): Promise<boolean> {
    if (command === undefined) return false;
    const { kubeconfig, dir } = this.play.stage.cluster;
    const env = {
      KUBECONFIG: kubeconfig,
      HOME: dir,
      PATH: [dirname(program("kubectl")), process.env.PATH].join(delimiter),
    };
    const { code, stderr } = await run("sh", ["-c", command], { env });
    this.play.trace.push(`STEP: ${command} ${stderr}`.trim());
    return code === 0;
  }
}
