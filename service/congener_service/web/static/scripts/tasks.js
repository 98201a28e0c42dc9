/** Cancellation of asynchronous tasks. */

/** Return a function that aborts the signal of its previous call, and returns a new signal. */
export function createSignalRenewer() {
  let controller = new AbortController();
  return () => {
    controller.abort();
    return (controller = new AbortController()).signal;
  };
}

/**
 * Resolve after `milliseconds`, or reject if `signal` has aborted by then.
 * @param {number} milliseconds
 * @param {AbortSignal} [signal]
 */
export async function waitForTimeout(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal?.throwIfAborted();
}

/** @param {unknown} error */
export const isAbortError = (error) => error instanceof DOMException && error.name === "AbortError";
