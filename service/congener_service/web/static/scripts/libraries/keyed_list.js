/** Renders a list in place, so that a refresh keeps the focus and open menus of unchanged items. */

/** @type {WeakMap<Element, string>} */
const itemKeys = new WeakMap();

/**
 * Make the children of `list` match `entries`, and return them.
 * @param {HTMLElement} list
 * @param {{ key: unknown, createItem: () => Element }[]} entries An item is created again only if
 *   the JSON of its `key` changes.
 */
export function renderKeyedList(list, entries) {
  const unusedItems = new Map([...list.children].map((item) => [itemKeys.get(item), item]));
  const items = entries.map(({ key, createItem }) => {
    const keyJson = JSON.stringify(key);
    const item = unusedItems.get(keyJson) ?? createItem();
    unusedItems.delete(keyJson);
    itemKeys.set(item, keyJson);
    return item;
  });
  for (const item of [...list.children]) if (!items.includes(item)) item.remove();
  for (const [index, item] of items.entries())
    if (list.children[index] !== item) list.insertBefore(item, list.children[index] ?? null);
  return items;
}
