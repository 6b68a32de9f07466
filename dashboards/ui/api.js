// Calls to the service. The token travels in a header, and never in a URL.
const TOKEN = "nfweave.token";
const ANSWER_MS = 30_000;

export const session = Object.assign(new EventTarget(), {
  token: () => sessionStorage.getItem(TOKEN),
  begin: (token) => sessionStorage.setItem(TOKEN, token),
  end: () => sessionStorage.removeItem(TOKEN),
});

// An RFC 9457 answer. Status 0 means that there was none.
export class Problem extends Error {
  constructor(status, { detail, title, errors = [], refusal = null }) {
    super(detail || title || `The service answered with status ${status}.`);
    Object.assign(this, { status, errors, refusal });
  }
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// A template tag that escapes the names in a path.
export const path = (texts, ...names) => String.raw({ raw: texts }, ...names.map(encodeURIComponent));

export function withQuery(address, query) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return given.length ? `${address}?${new URLSearchParams(given)}` : address;
}

export async function send(method, address, { body, headers = {}, signal = AbortSignal.timeout(ANSWER_MS) } = {}) {
  const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
  const all = { Authorization: `Bearer ${session.token()}`, ...(body && { "Content-Type": type }), ...headers };
  const response = await fetch(address, { method, headers: all, body: JSON.stringify(body), cache: "no-store", signal }).catch(
    () => {
      throw new Problem(0, { detail: "The service does not answer." });
    },
  );
  if (response.ok) return response;
  if (response.status === 401) session.dispatchEvent(new Event("refused"));
  throw new Problem(response.status, await response.json().catch(() => ({})));
}

export async function call(method, address, body, headers) {
  const text = await (await send(method, `v1/${address}`, { body, headers })).text();
  return text ? JSON.parse(text) : null;
}

export const get = (address, query = {}) => call("GET", withQuery(address, query));

// An operation's result. Polling ends early, with nothing, once it is no longer `wanted`.
export async function outcome(operation, wanted = () => true) {
  for (let wait = 100; operation.state === "pending"; wait = Math.min(1.1 * wait, 1000)) {
    await pause(wait);
    if (!wanted()) return null;
    const passing = (problem) => (problem.status && problem.status < 429 ? Promise.reject(problem) : operation);
    operation = await get(path`operations/${operation.id}`).catch(passing);
  }
  if (operation.state === "failed") throw new Problem(409, { detail: operation.error });
  return operation.result;
}

// Each call of the function that this returns makes earlier tickets stale, so late answers can be dropped.
export function tickets() {
  let newest = 0;
  return () => {
    const mine = ++newest;
    return () => mine === newest;
  };
}
