const context = document.createElement("canvas").getContext("2d");
let fontFamily;

export function measureTextWidth(text, size, weight = 400) {
  fontFamily ??= getComputedStyle(document.body).fontFamily;
  const font = `${weight} ${size}px ${fontFamily}`;
  if (context.font !== font) context.font = font;
  return context.measureText(text).width;
}
