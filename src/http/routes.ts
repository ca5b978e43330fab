const SERIES = ["malo", "meter", "obis", "from", "to"] as const;

/** The routes under `/api/`, and the parameters that each takes. */
export const ROUTE_PARAMETERS = {
  export: [...SERIES, "kind", "format", "fill", "all-obis", "as-of"],
  totals: [...SERIES, "kind", "month", "by", "as-of", "changed-since", "format"],
  status: [],
  gaps: [...SERIES, "kind"],
  held: [...SERIES, "kind"],
  history: [...SERIES, "kind", "at", "changed"],
  rejects: ["from", "to", "code", "feed", "limit", "summary"],
  unmapped: ["feed", "limit", "offset", "csv"],
  completeness: ["to", "days", "search", "page"],
  curve: [...SERIES, "kind"],
} as const;

export type Route = keyof typeof ROUTE_PARAMETERS;

export function isRoute(name: string): name is Route {
  return Object.hasOwn(ROUTE_PARAMETERS, name);
}
