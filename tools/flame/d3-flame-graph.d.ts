// The part of d3-flame-graph that gavial uses. The package has no types of its own.
declare module "d3-flame-graph" {
  import type { Selection } from "d3-selection";

  export interface Frame<Data> {
    data: Data;
  }

  export interface Chart<Data> {
    (selection: Selection<HTMLElement, Data, null, undefined>): void;
    width(pixels: number): this;
    transitionDuration(milliseconds: number): this;
    minFrameSize(pixels: number): this;
    resetHeightOnZoom(reset: boolean): this;
    setDetailsElement(element: HTMLElement): this;
    setLabelHandler(label: (frame: Frame<Data>) => string): this;
    setColorMapper(colour: (frame: Frame<Data>) => string): this;
    update(data?: Data): this;
    resetZoom(): void;
    destroy(): this;
  }

  export default function flamegraph<Data>(): Chart<Data>;
}
