// The HTTP client. Paths are relative, so the page also works under a proxy's prefix.

import { formatNotice } from "lib/messages.js";

// Storage is per origin, and deployments under different prefixes must not receive each other's keys.
const STORAGE_KEY = `topicd-key${location.pathname.replace(/\/$/, "")}`;
const UNREACHABLE = { detail: "The service did not answer. Check that it is running, then try again." };

export const getStoredKey = () => sessionStorage.getItem(STORAGE_KEY) ?? localStorage.getItem(STORAGE_KEY);

export function storeKey(key, isPersistent) {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(STORAGE_KEY);
  if (key) (isPersistent ? localStorage : sessionStorage).setItem(STORAGE_KEY, key);
}

const getAuthHeaders = (key = getStoredKey()) => (key ? { Authorization: `Bearer ${key}` } : {});

function createApiError(body, status) {
  const detail = body?.detail ?? `The service answered with status ${status}. Try again, or ask its operator.`;
  return Object.assign(new Error(formatNotice({ code: body?.code, detail })), { code: body?.code, status });
}

export const isAuthError = (error) => error.status === 401 || error.code === "read_key";

/** Return `path` with a query string. Arrays become repeated parameters, and empty values are omitted. */
export function buildUrl(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const queryString = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return queryString ? `${path}?${queryString}` : path;
}

async function sendRequest(method, path, { query, body, signal, key } = {}) {
  const headers = { ...getAuthHeaders(key), ...(body && { "Content-Type": "application/json" }) };
  const request = { method, headers, signal, body: body && JSON.stringify(body) };
  const response = await fetch(buildUrl(path, query), request).catch(() => Promise.reject(createApiError(UNREACHABLE)));
  if (!response.ok) throw createApiError(await response.json().catch(() => null), response.status);
  return response;
}

export async function requestJson(method, path, options) {
  const response = await sendRequest(method, path, options);
  return response.status === 204 ? null : response.json();
}

export const getJson = (path, query) => requestJson("GET", path, { query });

/** Return the items of all pages, newest first. */
export async function getAllPages(path, query) {
  const items = [];
  let after = null;
  do {
    const page = await getJson(path, { ...query, after, limit: 1000 });
    items.push(...page.items);
    after = page.next;
  } while (after);
  return items.reverse();
}

/** A `catch` handler: return null if the resource is deleted or needs a full key, and otherwise rethrow. */
export const nullIfUnavailable = (error) =>
  error.code === "read_key" || error.status === 404 ? null : Promise.reject(error);

/** Uses XMLHttpRequest because fetch does not report upload progress. */
export function uploadFile(path, file, query, { fields = {}, onProgress, signal }) {
  const request = new XMLHttpRequest();
  const form = new FormData();
  for (const [name, value] of Object.entries({ ...fields, file })) if (value) form.append(name, value);
  request.open("POST", buildUrl(path, query));
  request.responseType = "json";
  for (const header of Object.entries(getAuthHeaders())) request.setRequestHeader(...header);
  request.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
  signal.addEventListener("abort", () => request.abort());
  const sendFailure = { detail: "The file could not be sent. It may be too large, or have changed. Choose it again." };
  return new Promise((resolve, reject) => {
    request.onload = () =>
      request.status < 300 ? resolve(request.response) : reject(createApiError(request.response, request.status));
    // A service that refuses the key closes the connection during a large upload. A small request gets the cause.
    request.onerror = () => getJson("corpora", { limit: 1 }).then(() => reject(createApiError(sendFailure)), reject);
    request.send(form);
  });
}

/** Uses fetch because a link could carry the API key only in its URL. */
export async function downloadFile(path, query) {
  const response = await sendRequest("GET", path, { query });
  const filename = /filename\*=UTF-8''(.+)/.exec(response.headers.get("Content-Disposition"))[1];
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: decodeURIComponent(filename) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Call `onEvent` for each server-sent event. EventSource cannot send the Authorization header. */
export async function readEventStream(path, signal, onEvent) {
  const reader = (await sendRequest("GET", path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = (partialLine + chunk.value).split("\n");
    partialLine = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) onEvent(JSON.parse(line.slice(5)));
  }
}
