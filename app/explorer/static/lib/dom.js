// Element creation. A string child always becomes a text node, so user text is never parsed as markup.

const flattenChildren = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function createElement(namespace, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The Content-Security-Policy blocks style attributes, but not `style.setProperty`.
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...flattenChildren(children));
  return element;
}

/** h("a.button", { href }, "Text"). The properties are optional. */
export const h = (selector, ...children) => createElement("http://www.w3.org/1999/xhtml", selector, children);
export const svg = (selector, ...children) => createElement("http://www.w3.org/2000/svg", selector, children);

export function setChildren(element, ...children) {
  element.replaceChildren(...flattenChildren(children));
  return element;
}

/** Return a container that is filled with `render(width)` whenever its width changes. */
export function renderResponsive(selector, render) {
  const container = h(selector, { "aria-busy": "true" });
  let renderedWidth = 0;
  new ResizeObserver(() => {
    if (!container.clientWidth || container.clientWidth === renderedWidth) return;
    renderedWidth = container.clientWidth;
    // Deferred: rendering changes the container's height, which a ResizeObserver callback must not do.
    setTimeout(() => setChildren(container, render(renderedWidth)).removeAttribute("aria-busy"));
  }).observe(container);
  return container;
}
