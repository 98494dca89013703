// Selecting a region of a map with a box or a lasso, by mouse, pen or touch.

import { h } from "lib/dom.js";

const MAX_VERTICES = 60;
const MIN_DRAG_PIXELS = 6;

export const listBoxVertices = ([x0, y0], [x1, y1]) => [
  [x0, y0],
  [x1, y0],
  [x1, y1],
  [x0, y1],
];

/** Each tool converts the pointer's path to a polygon. */
const TOOLS = {
  Box: (path) => listBoxVertices(path[0], path.at(-1)),
  Lasso: (path) => path.filter((_, index) => index % Math.ceil(path.length / MAX_VERTICES) === 0),
};

/** Return the tools' buttons. The callbacks receive a polygon in `element`'s pixels. A tool selects once. */
export function createRegionTools(element, { onDrag, onSelect, onCancel }) {
  let activeTool = null;
  let path = null;
  const buttons = Object.keys(TOOLS).map((name) =>
    h("button", { "aria-pressed": "false", onclick: () => setTool(activeTool === name ? null : name) }, name),
  );

  function setTool(name) {
    [activeTool, path] = [name, null];
    for (const button of buttons) button.ariaPressed = button.textContent === name;
    element.classList.toggle("selecting", Boolean(name));
  }

  function cancelDrag() {
    path = null;
    onCancel();
  }

  const listeners = {
    pointerdown(event) {
      if (!activeTool || !event.isPrimary || event.button) return;
      element.setPointerCapture(event.pointerId);
      path = [d3.pointer(event, element)];
    },
    pointermove(event) {
      if (!path || !event.isPrimary) return;
      path.push(d3.pointer(event, element));
      onDrag(TOOLS[activeTool](path));
    },
    pointerup(event) {
      if (!path || !event.isPrimary) return;
      const polygon = TOOLS[activeTool](path);
      if (Math.abs(d3.polygonArea(d3.polygonHull(polygon) ?? polygon)) < MIN_DRAG_PIXELS ** 2) return cancelDrag();
      setTool(null);
      onSelect(polygon);
    },
    pointercancel: cancelDrag,
  };
  for (const [type, listener] of Object.entries(listeners)) element.addEventListener(type, listener);
  return { buttons, isActive: () => Boolean(activeTool) };
}
