// The public HTTP API, which is all that the app knows of Lodger.

const PATIENCE_MS = 30_000;
let signedOut = () => {};

class ApiError extends Error {
  name = "ApiError";

  constructor(status, message) {
    super(message);
    this.status = status; // 0 if there was no answer
  }
}

export const onSignedOut = (listener) => (signedOut = listener);

/** A tag for paths, whose values stay within their segment. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export async function request(method, url, { body, signal, key } = {}) {
  const headers = { "x-lodger-proof": localStorage.getItem("proof") ?? "", ...(key && { "idempotency-key": key }) };
  let response;
  try {
    response = await fetch(url, { method, headers, signal, body: body && JSON.stringify(body) });
  } catch (error) {
    throw error.name === "AbortError" ? error : new ApiError(0, "Lodger is out of reach.");
  }
  if (response.ok) return response;
  if (response.status === 401) {
    sessionStorage.clear(); // drafts are not for whoever signs in next
    signedOut();
  }
  const failure = await response.json().catch(() => null);
  throw new ApiError(response.status, failure?.error?.message ?? `Lodger answered with status ${response.status}.`);
}

const inTime = (signal) => AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]);

const json = (response) => (response.status === 204 ? null : response.json());

export const api = {
  get: (url, signal) => request("GET", url, { signal: inTime(signal) }).then(json),
  list: async (url, signal) => (await api.get(url, signal)).items,
  post: (url, body = {}, key) => request("POST", url, { body, key, signal: inTime() }).then(json),
  /** With no deadline: for an upload, or a command that may ask the model. */
  postPatiently: (url, body, key) => request("POST", url, { body, key }).then(json),
  remove: (url) => request("DELETE", url, { signal: inTime() }).then(json),
};

/** Gives a function that asks and then shows, unless the answer to a later call of it has been shown already. */
export function inOrder(ask, show) {
  let [asked, shown] = [0, 0];
  return async (...values) => {
    const turn = ++asked;
    const answer = await ask(...values);
    if (turn < shown) return;
    shown = turn;
    show(answer, ...values);
  };
}

export async function signIn(credentials) {
  localStorage.setItem("proof", (await api.post("/api/login", credentials)).proof);
}

export async function signOut() {
  await api.remove("/api/login");
  localStorage.removeItem("proof");
  sessionStorage.clear();
  location.reload();
}
