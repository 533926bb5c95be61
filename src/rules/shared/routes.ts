/** The routes that send requests to a Service. */

import { ROUTE_KINDS } from "../../kinds/index.js";
import type { Backend, Route } from "../../kinds/route.js";
import type { Service, ServicePort } from "../../kinds/service.js";
import type { Named } from "../../kube/meta.js";
import type { Indexer } from "../../store/cluster-view.js";
import { NONE } from "../../util/json.js";
import { spend } from "../../util/work-budget.js";
import type { Context } from "../rule.js";

const BY_SERVICE: Indexer<Route> = {
  name: "backend",
  keysOf: (route) => [...new Set(localBackendsOf(route).flatMap(({ service }) => service?.name ?? []))],
};

/** The backends that are Services of the route's own namespace. */
export function localBackendsOf({ namespace, rules }: Route): Backend[] {
  const backends = rules.flatMap((rule) => rule.backends);
  return backends.filter(({ service }) => service !== undefined && (service.namespace || namespace) === namespace);
}

/** The Service's ports that a backend means, by number or by name. With no port, any will do. */
export function portsMeant({ ports }: Service, port: Backend["port"]): readonly ServicePort[] {
  spend(ports.length);
  return port === undefined ? ports : ports.filter((each) => each.port === port || each.name === port);
}

/** A Service that lists no port leaves the choice to its clients. */
export function lacksPort(service: Service, port: Backend["port"]): boolean {
  return service.ports.length > 0 && portsMeant(service, port).length === 0;
}

/** Those of the Service's namespace. They are read again, since they may just have been moved. */
export function routesTo({ namespace, name }: Named, context: Context): Route[] {
  const cached = context.untracked(() =>
    ROUTE_KINDS.flatMap((kind) =>
      context.cluster
        .byIndex(kind, namespace, BY_SERVICE, name)
        .map((route) => ({ kind, namespace, name: route.name })),
    ),
  );
  context.prefetch(cached);
  return cached
    .flatMap((query) => context.live(query).records ?? NONE)
    .filter((route) => BY_SERVICE.keysOf(route).includes(name));
}
