import type { Range } from "../api";
import { theme } from "../colours";
import type { Stage } from "../tracks/track";

/** Empties a canvas, at the screen's own resolution, to draw `view` on. */
export function prepare(canvas: HTMLCanvasElement, view: Range): Stage {
  const { clientWidth: width, clientHeight: height } = canvas;
  const pixels = (length: number): number => Math.round(length * devicePixelRatio);
  if (canvas.width !== pixels(width)) canvas.width = pixels(width);
  if (canvas.height !== pixels(height)) canvas.height = pixels(height);
  const pen = canvas.getContext("2d");
  if (!pen) throw new Error("this browser cannot draw on a canvas");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.font = `11px ${theme.font}`;
  pen.textBaseline = "middle";
  const { from, to } = view;
  return { pen, width, height, view: { from, to }, window: { from, to, width },
    x: (time) => ((time - from) / (to - from)) * width };
}

/** Where a pointer is, as a share of an element's width. */
export function shareAt(element: Element, event: MouseEvent): number {
  const { left, width } = element.getBoundingClientRect();
  return (event.clientX - left) / width;
}

/** Follows a pointer that was pressed until it is let go. A press that hardly moves is a click. */
export function drag(
  press: PointerEvent,
  move: (event: PointerEvent) => void,
  click?: (event: PointerEvent) => void,
): void {
  const element = press.currentTarget as HTMLElement;
  const done = new AbortController();
  let moved = false;
  element.setPointerCapture(press.pointerId);
  element.addEventListener("pointermove", (event) => {
    moved ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > 3;
    element.classList.toggle("dragging", moved);
    if (moved) move(event);
  }, { signal: done.signal });
  const end = (event: PointerEvent): void => {
    done.abort();
    element.classList.remove("dragging");
    if (!moved && event.type === "pointerup") click?.(event);
  };
  element.addEventListener("pointerup", end, { signal: done.signal });
  element.addEventListener("pointercancel", end, { signal: done.signal });
}
