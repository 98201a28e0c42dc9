/** Clipboard access. */

/**
 * Copy `text` with `execCommand`, since `navigator.clipboard` is undefined on plain HTTP.
 * @param {string} text
 */
export function copyText(text) {
  /** @param {ClipboardEvent} event */
  const setClipboardData = (event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", setClipboardData);
  document.execCommand("copy");
  document.removeEventListener("copy", setClipboardData);
}
