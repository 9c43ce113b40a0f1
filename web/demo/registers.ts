const brightestRank = 20;
/** Lightness rises with the rank, so that the picture reads without colour vision. */
const ramp = [
  [52, 84, 170],
  [24, 140, 150],
  [110, 205, 110],
  [250, 220, 60],
  [255, 245, 200],
] as const;

const palette: number[][] = Array.from({ length: brightestRank }, (_, step) => {
  const position = (step / (brightestRank - 1)) * (ramp.length - 1);
  const from = ramp[Math.floor(position)]!;
  const to = ramp[Math.ceil(position)]!;
  return [...from.map((channel, i) => channel + (to[i]! - channel) * (position % 1)), 255];
});

/** Draws a pixel for each rank, and leaves empty registers transparent. */
export function drawRanks(canvas: HTMLCanvasElement, ranks: Uint8Array): void {
  const image = new ImageData(canvas.width, canvas.height);
  ranks.forEach((rank, index) => {
    if (rank > 0) image.data.set(palette[Math.min(rank, brightestRank) - 1]!, index * 4);
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}

export function drawLegend(canvas: HTMLCanvasElement): void {
  drawRanks(canvas, Uint8Array.from(palette, (_, step) => step + 1));
}
