// The HTTP API.

const PATIENCE = 20_000;

export class Refusal extends Error {
  /** `status` is 0 where no answer came. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** A path with a query. Empty values are left out, and a list repeats its name. */
export function link(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().map((value) => [name, value]),
  );
  const search = new URLSearchParams(pairs.filter(([, value]) => value)).toString();
  return search ? `${path}?${search}` : path;
}

export const get = (path, query) => send("GET", link(path, query));

export async function send(method, path, body) {
  let response;
  try {
    response = await fetch(`/api${path}`, {
      method,
      signal: AbortSignal.timeout(PATIENCE),
      ...(body && { headers: { "content-type": "application/json" }, body: JSON.stringify(body) }),
    });
  } catch {
    throw new Refusal(0, "the server does not answer");
  }
  if (response.ok) return response.status === 204 ? null : response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `the server answered ${response.status}`);
}
