import { createServer } from "node:http";
import { iso, listenOnLoopback, slot } from "./basics.js";
import { onCleanup } from "./cleanup.js";

export const API_KEY = "key-that-must-stay-secret";
export const CUSTOMER = "Name of the customer";
export const pointOf = (meter) => `AT${String(meter).padStart(31, "0")}`;

/** energiedaten.at's REST API as its clients describe it, on loopback. */
export async function startApi({ meters = 1, cap = 50_000 } = {}) {
  const api = {
    requests: [],
    changes: [],
    /** Each takes over one request for data. */
    faults: [],
    key: API_KEY,
    put(meter, n, value, fields = {}) {
      const record = {
        timestamp: iso(slot(n)),
        timestamp_end: iso(slot(n + 1)),
        value,
        obis_code: "1-1:1.9.0 P.01",
        quality: 1,
        customer: CUSTOMER,
        ...fields,
      };
      api.changes.push({ meter, record, number: api.changes.length + 1 });
    },
  };
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://mock");
    const query = Object.fromEntries(searchParams);
    const send = (status, body, headers = {}) => response.writeHead(status, headers).end(JSON.stringify(body));
    const refuse = (status, code, headers) =>
      send(status, { error: { type: "error", code, message: `${CUSTOMER} ${api.key}` } }, headers);
    api.requests.push({ pathname, ...query });
    if (request.headers.authorization !== `Bearer ${api.key}`) return refuse(401, "key_expired");
    if (pathname === "/api/v1/smart-meters") {
      const all = Array.from({ length: meters }, (_, meter) => ({
        id: `id-${meter}`,
        metering_point_number: pointOf(meter),
        name: CUSTOMER,
      }));
      return send(200, {
        data: all.slice((query.page - 1) * query.per_page, query.page * query.per_page),
        has_more: query.page * query.per_page < meters,
      });
    }
    if (api.faults.length > 0) return api.faults.shift()(refuse, response);
    if (!["cursor", "from,order,to"].includes(Object.keys(query).sort().join()))
      return refuse(422, "invalid_parameter");
    const own = api.changes.filter(({ meter }) => pathname === `/api/v1/smart-meters/id-${meter}/data`);
    const current = [
      ...new Map(own.map((change) => [change.record.timestamp + change.record.obis_code, change])).values(),
    ];
    const found = query.cursor
      ? current.filter(({ number }) => number > Number(query.cursor)).sort((a, b) => a.number - b.number)
      : current
          .filter(({ record }) => record.timestamp >= query.from && record.timestamp < query.to)
          .sort((a, b) => a.record.timestamp.localeCompare(b.record.timestamp));
    const page = found.slice(0, cap);
    const next_cursor =
      page.length > 0 ? String(page.reduce((last, { number }) => Math.max(last, number), 0)) : undefined;
    send(200, {
      object: "data_window",
      unit: "kWh",
      owner: CUSTOMER,
      is_truncated: found.length > cap,
      next_cursor,
      data: page.map(({ record }) => record),
    });
  });
  api.url = `http://127.0.0.1:${await listenOnLoopback(server)}/api/v1`;
  onCleanup(() => server.close().closeAllConnections());
  return api;
}
