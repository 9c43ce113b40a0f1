import type { Client } from "../sdk/index.ts";
import { element, formatCount, show } from "./page.ts";

const side = 1000;
const radii = { pen: 5, eraser: 25 };
const keyStep = 20;
const moves: Record<string, Point> = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** An accent that reads on the light page and on the dark. */
const ink = [24, 150, 138];

type Point = [x: number, y: number];

/** Shows a bitmap with a pixel for each bit, and lets the pointer and the keyboard draw on it. */
export function wireCanvas(client: Client, key: string): void {
  const canvas = element<HTMLCanvasElement>("canvas");
  const eraser = element<HTMLInputElement>("eraser");
  const bitmap = client.bitmap(key);
  const pixels = client.follow(key);
  const paint = painter(canvas);
  pixels.subscribe(({ set, cleared }) => {
    paint(set, cleared);
    show("canvas-bits", formatCount(pixels.count));
  });

  function stroke(from: Point, to: Point): void {
    if (eraser.checked) bitmap.clear(...idsAlong(from, to, radii.eraser).filter(pixels.has));
    else bitmap.set(...idsAlong(from, to, radii.pen));
  }
  wirePointer(canvas, stroke);
  wireKeyboard(canvas, stroke);
}

/** Returns a function that changes pixels, and draws them in the next frame. */
function painter(canvas: HTMLCanvasElement): (set: readonly number[], cleared: readonly number[]) => void {
  const image = new ImageData(side, side);
  new Uint32Array(image.data.buffer).fill(new Uint32Array(Uint8Array.of(...ink, 0).buffer)[0]!);
  let frame = 0;
  return (set, cleared) => {
    for (const id of set) image.data[4 * id + 3] = 255;
    for (const id of cleared) image.data[4 * id + 3] = 0;
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => canvas.getContext("2d")?.putImageData(image, 0, 0));
  };
}

function wirePointer(canvas: HTMLCanvasElement, stroke: (from: Point, to: Point) => void): void {
  let last: Point = [0, 0];
  function pointOf({ offsetX, offsetY }: PointerEvent): Point {
    return [clamp((offsetX * side) / canvas.clientWidth), clamp((offsetY * side) / canvas.clientHeight)];
  }
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    canvas.setPointerCapture(event.pointerId);
    last = pointOf(event);
    stroke(last, last);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (event.isPrimary && canvas.hasPointerCapture(event.pointerId)) stroke(last, (last = pointOf(event)));
  });
}

function wireKeyboard(canvas: HTMLCanvasElement, stroke: (from: Point, to: Point) => void): void {
  let pen: Point = [side / 2, side / 2];
  canvas.addEventListener("keydown", (event) => {
    const move = moves[event.key];
    if (!move) return;
    event.preventDefault();
    stroke(pen, (pen = [clamp(pen[0] + move[0] * keyStep), clamp(pen[1] + move[1] * keyStep)]));
  });
}

function clamp(coordinate: number): number {
  return Math.max(0, Math.min(side - 1, Math.round(coordinate)));
}

/** The pixels within radius of a line. */
function idsAlong([x0, y0]: Point, [x1, y1]: Point, radius: number): number[] {
  const [dx, dy] = [x1 - x0, y1 - y0];
  const ids: number[] = [];
  const [right, bottom] = [clamp(Math.max(x0, x1) + radius), clamp(Math.max(y0, y1) + radius)];
  for (let y = clamp(Math.min(y0, y1) - radius); y <= bottom; y++) {
    for (let x = clamp(Math.min(x0, x1) - radius); x <= right; x++) {
      const along = Math.max(0, Math.min(1, ((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1)));
      if ((x - x0 - along * dx) ** 2 + (y - y0 - along * dy) ** 2 <= radius ** 2) ids.push(y * side + x);
    }
  }
  return ids;
}
