/** Makes each `<details class="menu">` behave as a drop-down menu. */

const MARGIN_PIXELS = 8;

export function initMenus() {
  document.addEventListener("click", ({ target }) => {
    const isButtonClick = target instanceof Element && target.closest("button");
    for (const menu of getOpenMenus()) {
      if (!(target instanceof Node && menu.contains(target)) || isButtonClick) closeMenu(menu);
    }
  });
  document.addEventListener("focusin", ({ target }) => {
    for (const menu of getOpenMenus()) {
      if (target instanceof Node && !menu.contains(target)) closeMenu(menu);
    }
  });
  document.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") getOpenMenus().forEach(closeMenu);
  });
  document.addEventListener("toggle", () => getOpenMenus().forEach(clampToViewport), {
    capture: true,
  });
}

const getOpenMenus = () => document.querySelectorAll(".menu[open]");

/** @param {Element} menu */
function closeMenu(menu) {
  if (menu.contains(document.activeElement)) menu.querySelector("summary")?.focus();
  menu.removeAttribute("open");
}

/** @param {Element} menu */
function clampToViewport(menu) {
  const list = /** @type {HTMLElement} */ (menu.lastElementChild);
  list.style.translate = "";
  const { left, right } = list.getBoundingClientRect();
  const rightMargin = document.documentElement.clientWidth - MARGIN_PIXELS - right;
  list.style.translate = `${Math.max(MARGIN_PIXELS - left, Math.min(0, rightMargin))}px`;
}
