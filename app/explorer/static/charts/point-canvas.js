// Draws points by writing pixels, which is many times faster than a canvas path per point and needs no GPU.

import { h } from "lib/dom.js";

const MAX_PIXEL_RATIO = 2;
const [MIN_RADIUS, MAX_RADIUS] = [0.8, 4];
/** The fraction of the canvas that the visible points would cover if none overlapped. */
const TARGET_COVERAGE = 0.16;
const OPACITY = 0.85;

/** Return a CSS colour as a pixel of a little-endian `Int32Array` over `ImageData`. */
export function packColor(color) {
  const { r, g, b } = d3.rgb(color).clamp();
  return (255 << 24) | (b << 16) | (g << 8) | r;
}

/** Return the pixel offsets of an antialiased disc, and their opacities from 0 to 256. */
function createDiscMask(radius, rowLength) {
  const steps = d3.range(-Math.ceil(radius), Math.ceil(radius) + 1);
  const getCoverage = ([x, y]) => Math.min(1, radius + 0.5 - Math.hypot(x, y));
  const pixels = d3.cross(steps, steps).filter((pixel) => getCoverage(pixel) > 0.1);
  return {
    offsets: Int32Array.from(pixels, ([y, x]) => y * rowLength + x),
    opacities: Int32Array.from(pixels, (pixel) => 256 * OPACITY * getCoverage(pixel)),
  };
}

/** Blend a disc into `pixels`. Red and blue are 16 bits apart, so one multiplication scales both. */
function blendDisc(pixels, center, color, offsets, opacities) {
  const redBlue = color & 0xff00ff;
  const green = color & 0xff00;
  for (let index = 0; index < offsets.length; index++) {
    const opacity = opacities[index];
    const pixel = pixels[center + offsets[index]];
    const newRedBlue = (Math.imul(redBlue, opacity) + Math.imul(pixel & 0xff00ff, 256 - opacity)) >>> 8;
    const newGreen = (Math.imul(green, opacity) + Math.imul(pixel & 0xff00, 256 - opacity)) >>> 8;
    pixels[center + offsets[index]] = (255 << 24) | (newRedBlue & 0xff00ff) | (newGreen & 0xff00);
  }
}

/** `points` has the parallel arrays `x` and `y`. `width` and `height` are in CSS pixels. */
export function createPointCanvas(points, width, height) {
  const ratio = Math.min(devicePixelRatio, MAX_PIXEL_RATIO);
  const [columnCount, rowCount] = [Math.round(width * ratio), Math.round(height * ratio)];
  const element = h("canvas", { width: columnCount, height: rowCount });
  const context = element.getContext("2d", { alpha: false });
  const image = context.createImageData(columnCount, rowCount);
  const pixels = new Int32Array(image.data.buffer);
  const [visibleIndices, centers] = [new Int32Array(points.x.length), new Int32Array(points.x.length)];

  /** Fill `visibleIndices` and `centers` for the points whose whole disc fits, and return their number. */
  function projectPoints(toX, toY, order) {
    const [x0, y0, margin] = [toX(0) * ratio, toY(0) * ratio, Math.ceil(MAX_RADIUS * ratio)];
    const [xScale, yScale] = [toX(1) * ratio - x0, toY(1) * ratio - y0];
    let count = 0;
    for (let position = 0; position < order.length; position++) {
      const index = order[position];
      const x = x0 + points.x[index] * xScale;
      const y = y0 + points.y[index] * yScale;
      if (x < margin || y < margin || x >= columnCount - margin || y >= rowCount - margin) continue;
      visibleIndices[count] = index;
      centers[count++] = (y | 0) * columnCount + (x | 0);
    }
    return count;
  }

  /** `toX` and `toY` are linear scales. `order` has the indices to draw, and `colors` each point's packed colour. */
  function draw(toX, toY, { order, colors, background }) {
    const count = projectPoints(toX, toY, order);
    const radius = Math.sqrt((TARGET_COVERAGE * width * height) / (Math.PI * count));
    const { offsets, opacities } = createDiscMask(
      ratio * Math.max(MIN_RADIUS, Math.min(radius, MAX_RADIUS)),
      columnCount,
    );
    pixels.fill(background);
    for (let index = 0; index < count; index++) {
      blendDisc(pixels, centers[index], colors[visibleIndices[index]], offsets, opacities);
    }
    context.putImageData(image, 0, 0);
  }

  return { element, draw };
}
