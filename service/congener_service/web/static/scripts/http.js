/** HTTP transport: authorization headers, uploads and error responses. */

const API_KEY_STORAGE_NAME = `congener key ${location.pathname}`;
const NETWORK_ERROR_MESSAGE =
  "The service cannot be reached. Check your connection, and try again.";

export const apiKeyStorage = {
  getKey: () => localStorage.getItem(API_KEY_STORAGE_NAME) ?? "",
  setKey: (/** @type {string} */ key) => localStorage.setItem(API_KEY_STORAGE_NAME, key),
  removeKey: () => localStorage.removeItem(API_KEY_STORAGE_NAME),
};

/** A failed request. `message` is shown to the user; `status` is 0 without a response. */
export class ServiceError extends Error {
  /** @type {(error: ServiceError) => void} Called for every 401 response. */
  static onUnauthorized = () => {};

  /** @param {string} message */
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }

  get isInputError() {
    return [404, 409, 422].includes(this.status);
  }

  /** Whether the same request may succeed later. */
  get isTransient() {
    return [0, 408, 429].includes(this.status) || this.status >= 500;
  }
}

/**
 * @typedef {object} RequestOptions
 * @property {string} [method]
 * @property {object} [json] The body, as JSON.
 * @property {FormData | File} [body]
 * @property {string} [key] Overrides the stored API key.
 * @property {AbortSignal} [signal]
 */

/**
 * Return the response body as parsed JSON.
 * @param {string} path
 * @param {RequestOptions} [request]
 */
export async function fetchJson(path, request) {
  const text = await (
    await sendRequest(path, request)
  )
    .text()
    .catch(() => throwNetworkError(request?.signal));
  request?.signal?.throwIfAborted(); // so that a stale response never replaces a newer one
  return JSON.parse(text);
}

/**
 * Return the response body as a Blob.
 * @param {string} path
 * @param {RequestOptions} [request]
 */
export async function fetchBlob(path, request) {
  return (await sendRequest(path, request)).blob().catch(() => throwNetworkError(request?.signal));
}

/**
 * Return the response body as a File with the name in Content-Disposition.
 * @param {string} path
 */
export async function fetchFile(path) {
  const response = await sendRequest(path);
  const name = response.headers.get("Content-Disposition")?.match(/filename="(.*)"/)?.[1];
  const contents = await response.blob().catch(() => throwNetworkError(undefined));
  return new File([contents], name ?? "download");
}

/**
 * @param {string} path Relative to `v1/`.
 * @param {RequestOptions} [request]
 */
async function sendRequest(
  path,
  { method, json, body, key = apiKeyStorage.getKey(), signal } = {},
) {
  const response = await fetch(`v1/${path}`, {
    method: method ?? (json || body ? "POST" : "GET"),
    headers: { ...getAuthHeaders(key), ...(json && { "Content-Type": "application/json" }) },
    body: json ? JSON.stringify(json) : body,
    signal,
  }).catch(() => throwNetworkError(signal));
  if (response.ok) return response;
  throw createServiceError(
    response.status,
    await response.text().catch(() => throwNetworkError(signal)),
  );
}

/**
 * Post `form` and return the parsed response. Unlike `fetch`, XHR reports upload progress.
 * @param {string} path
 * @param {FormData} form
 * @param {AbortSignal} signal
 * @param {(fraction: number) => void} onProgress
 */
export async function uploadForm(path, form, signal, onProgress) {
  const request = new XMLHttpRequest();
  request.open("POST", `v1/${path}`);
  for (const [name, value] of Object.entries(getAuthHeaders(apiKeyStorage.getKey())))
    request.setRequestHeader(name, value);
  request.upload.addEventListener("progress", ({ loaded, total }) => onProgress(loaded / total));
  signal.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.addEventListener("loadend", resolve);
    request.send(form);
  });
  if (!request.status) throwNetworkError(signal);
  if (request.status >= 400) throw createServiceError(request.status, request.responseText);
  return JSON.parse(request.responseText);
}

/**
 * @param {string} key
 * @returns {Record<string, string>}
 */
function getAuthHeaders(key) {
  // X-Requested-With suppresses the Basic challenge, for which a browser opens a login prompt.
  return { "X-Requested-With": "Congener", ...(key && { Authorization: `Bearer ${key}` }) };
}

/**
 * @param {AbortSignal | undefined} signal
 * @returns {never}
 */
function throwNetworkError(signal) {
  signal?.throwIfAborted();
  throw new ServiceError(NETWORK_ERROR_MESSAGE);
}

/**
 * @param {number} status
 * @param {string} body RFC 9457 problem details, unless the response is from a proxy.
 */
function createServiceError(status, body) {
  const detail = body.startsWith("{") ? JSON.parse(body).detail : undefined;
  const error = new ServiceError(
    detail ?? `The service answered with HTTP status ${status}.`,
    status,
  );
  if (status === 401) ServiceError.onUnauthorized(error);
  return error;
}
