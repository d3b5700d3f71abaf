// Requests to the C side. Paths are relative, so each carries the token that the page's own has.
// Times are nanoseconds from the capture's start, but in JSON that the command line shares.
import type { Problem } from "./dom";

export interface Range {
  from: number;
  to: number;
}

/** What saved a snapshot. */
export interface Firing {
  description: string;
  time: number;
}

export interface Capture {
  cause: Firing | null;
  hostname: string;
  machine: string;
  kernel: string;
  start: number;
  duration: number;
  has_counters: boolean;
  size: number;
  lost: number;
  stacked: string[]; // the events that have stacks, but for the timer
  events: string[];
  warnings: Problem[];
  tracks: Record<string, unknown[] | undefined>;
}

export interface State {
  version: number;
  session: number;
  phase: "none" | "connecting" | "loading" | "live" | "stopping" | "ended" | "failed";
  source?: string;
  path?: string;
  temporary?: boolean; // no file has that path
  from_board?: boolean;
  full?: boolean; // it was stopped at --max-size
  link_lost?: boolean;
  resumes?: number;
  progress?: number;
  error?: Problem | null;
  capture?: Capture | null;
}

const UNFINISHED = 202;

export class Failure extends Error implements Problem {
  constructor(override readonly cause: string, readonly cure: string) {
    super(cause);
  }
}

export function problemOf(failure: unknown): Problem {
  return failure instanceof Failure ? failure : { cause: String(failure), cure: "" };
}

export async function post(path: string, request: object): Promise<Response> {
  const gone = new Failure("gavial ui is no longer running", "start it, and open its new address");
  const response = await fetch(path, { method: "POST", body: JSON.stringify(request) })
    .catch(() => Promise.reject(gone));
  if (response.ok) return response;
  const { cause, cure } = await response.json().catch(() => gone) as Problem;
  throw new Failure(cause, cure);
}

export async function call<Answer>(path: string, request: object = {}): Promise<Answer> {
  return await (await post(path, request)).json() as Answer;
}

/** A flag is true, and an option that repeats is a list. One that is empty is left out. */
export type Options = Record<string, string | number | boolean | string[]>;

/** A command of gavial, to be run on the open capture. */
export interface Inquiry {
  command: string;
  options: Options;
  other?: string; // the file that it compares with
  swapped?: boolean;
}

/** What the command prints with --json. It gives up, with null, once `proceed` is false. */
export async function inquire(
  inquiry: Inquiry,
  proceed: (progress: number) => boolean,
): Promise<string | null> {
  const options = Object.entries(inquiry.options).flatMap(([name, values]) =>
    [values].flat().filter(Boolean).map((value) => [name, value === true ? "yes" : String(value)]));
  for (;;) {
    const response = await post("view", { ...inquiry, options });
    if (response.status !== UNFINISHED) return proceed(1) ? response.text() : null;
    if (!proceed((await response.json() as { progress: number }).progress)) return null;
  }
}

/** Takes an answer to be of a type. tests/ui/test_types.py checks that, by `request`. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters
export function decode<Answer>(_request: string, answer: unknown): Answer {
  return answer as Answer;
}

export function unpack(base64: string): ArrayBuffer {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes.buffer;
}
