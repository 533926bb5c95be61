/** A Service that drops a port to which a route still sends requests. */

import type { Backend, Route } from "../../../kinds/route.js";
import type { Service } from "../../../kinds/service.js";
import { NONE } from "../../../util/json.js";
import type { Context, Finding } from "../../rule.js";
import { localBackendsOf, portsMeant, routesTo } from "../../shared/routes.js";
import { isServing, podsBehind, podsOnPorts } from "./endpoints.js";
import { factsOfOldBackend, wantedBehind } from "./old-backend.js";

type Address = Backend["port"];

export function judgeDroppedPorts(before: Service, after: Service, context: Context): readonly Finding[] {
  for (const { route, address } of routesToAddresses(after, onlyIn(before, after), context)) {
    const ports = portsMeant(before, address);
    const pods = podsOnPorts(podsBehind(before, context)?.filter(isServing) ?? NONE, ports, context.cluster);
    if (pods.length === 0 && wantedBehind(before, context).length === 0) continue;
    return [
      {
        ...factsOfOldBackend([{ service: before, ports, pods }], after.namespace, context),
        harm: "outage",
        isCertain: true,
        intent: "possible",
        liftedBy: [{ role: "route" }],
        message: `Service ${after.name} would drop its port ${address}, to which ${route.kind} ${route.name} sends requests.`,
        fix:
          onlyIn(after, before).length > 0
            ? "Add the new port beside the old one first, then move the route to it, and drop the old port last."
            : `Keep port ${address} until the route has moved to another, or delete the route if it has been replaced.`,
        path: ["spec", "ports"],
      },
    ];
  }
  return NONE;
}

/** Whether a route names a port that the Service gains or loses. The route then moves in the same apply. */
export function movesRoutedPort(before: Service, after: Service, context: Context): boolean {
  return routesToAddresses(after, [...onlyIn(before, after), ...onlyIn(after, before)], context).length > 0;
}

/** Each route that names one of these ports of the Service, with the first that it names. */
function routesToAddresses(
  { namespace, name }: Service,
  addresses: readonly Address[],
  context: Context,
): { route: Route; address: Address }[] {
  const wanted = new Set(addresses);
  return (wanted.size === 0 ? NONE : routesTo({ namespace, name }, context)).flatMap((route) => {
    const backend = localBackendsOf(route).find(({ service, port }) => service?.name === name && wanted.has(port));
    return backend === undefined ? NONE : { route, address: backend.port };
  });
}

/** The numbers and names of ports that one Service has, and the other lacks. A route may use either. */
function onlyIn(service: Service, other: Service): Address[] {
  const addressesOf = ({ ports }: Service): Address[] =>
    ports.flatMap(({ port, name }) => (name ? [port, name] : port));
  const others = new Set(addressesOf(other));
  return addressesOf(service).filter((address) => !others.has(address));
}
