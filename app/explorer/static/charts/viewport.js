// The zoom and pan of a map, by mouse, touch, keyboard and buttons. They are stored in the query parameter `zoom`.

import { h } from "lib/dom.js";
import { updateQuery } from "lib/router.js";

const MAX_SCALE = 64;
const SCALE_STEP = 1.6;
const PAN_OFFSETS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

export const getMapHeight = () => Math.max(420, Math.min(innerHeight - 340, 760));

/** Wheel and single-touch events scroll the page unless the map is zoomed in. */
function isZoomGesture(event) {
  const isScroll = event.type === "wheel" ? !event.ctrlKey : event.touches?.length === 1;
  return !event.button && (!isScroll || d3.zoomTransform(event.currentTarget).k > 1);
}

/** Return the scale, and the centre as fractions of the map's size, which do not depend on the window's. */
function parseZoom(text = "") {
  const values = text.split(",").map(Number);
  return values.length === 3 && values.every(Number.isFinite) ? values : [1, 0.5, 0.5];
}

/** Return a viewport, whose state outlives the charts that are attached to it. */
export function createViewport(query) {
  let state = parseZoom(query.zoom);

  /** Make `element` zoomable, call `onZoom(transform)`, and return the buttons. `canDrag()` may disable dragging. */
  function attach(element, { width, height, name, onZoom, canDrag = () => true }) {
    const extent = [
      [0, 0],
      [width, height],
    ];
    const zoom = d3.zoom().extent(extent).translateExtent(extent).scaleExtent([1, MAX_SCALE]).clickDistance(4);
    zoom.filter((event) => isZoomGesture(event) && (event.type === "wheel" || canDrag()));
    const chart = d3.select(element).call(zoom);
    chart.attr("role", "group").attr("aria-label", `${name}. Arrow keys move it.`).attr("tabindex", 0);
    chart.call(zoom.scaleTo, state[0]).call(zoom.translateTo, state[1] * width, state[2] * height);
    onZoom(d3.zoomTransform(element));

    function saveState() {
      // A wheel gesture ends after a timeout, by which time the URL may be another view's.
      if (!element.isConnected || element.closest("[inert]")) return;
      updateQuery({ zoom: state[0] > 1 ? state.map((value) => +value.toFixed(6)).join() : null });
    }

    zoom.on("zoom", ({ transform }) => {
      state = [transform.k, transform.invertX(width / 2) / width, transform.invertY(height / 2) / height];
      onZoom(transform);
    });
    // Not on each repeat of a key, since browsers limit the rate of history updates.
    zoom.on("end", ({ sourceEvent }) => sourceEvent && saveState());
    chart.on("keyup", (event) => PAN_OFFSETS[event.key] && saveState());
    chart.on("keydown", (event) => {
      if (!PAN_OFFSETS[event.key]) return;
      event.preventDefault();
      chart.call(zoom.translateBy, ...PAN_OFFSETS[event.key].map((step) => step / state[0]));
    });
    const renderButton = (text, factor) =>
      h("button", { onclick: () => chart.call(zoom.scaleBy, factor).call(saveState) }, text);
    return [renderButton("Zoom in", SCALE_STEP), renderButton("Zoom out", 1 / SCALE_STEP), renderButton("Show all", 0)];
  }

  return { attach };
}
