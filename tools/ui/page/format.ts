// Figures as people read them. Durations are rounded as the command line rounds them.

const TIME_UNITS: [number, string][] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
const whole = new Intl.NumberFormat("en");
const brief = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

export function count(value: number): string {
  return whole.format(value);
}

export function counted(value: number, noun: string, plural = `${noun}s`): string {
  return `${count(value)} ${value === 1 ? noun : plural}`;
}

export function duration(ns: number, decimals = 3): string {
  const unit = TIME_UNITS.find(([size]) => Math.abs(ns) >= size);
  return unit ? `${(ns / unit[0]).toFixed(decimals)} ${unit[1]}` : `${Math.round(ns)} ns`;
}

/** With no more digits than it needs. */
export function briefDuration(ns: number): string {
  const [size, name] = TIME_UNITS.find(([least]) => Math.abs(ns) >= least) ?? [1, "ns"];
  return ns ? `${Number((ns / size).toFixed(3))} ${name}` : "0";
}

/** A time in the capture, with the digits that tell apart times `resolution` apart. */
export function moment(ns: number, resolution = 1): string {
  const digits = Math.max(0, Math.min(9, 9 - Math.floor(Math.log10(resolution) + 1e-9)));
  const [seconds = "", fraction] = (ns / 1e9).toFixed(digits).split(".");
  return `${seconds}${fraction ? `.${fraction.replace(/\d{3}(?=\d)/g, "$&\u202f")}` : ""} s`;
}

export function percent(share: number): string {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

export function size(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power] ?? "";
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

export function quantity(value: number, unit: string): string {
  if (unit === "B") return size(value);
  if (unit === "ns") return duration(value, 1);
  const power = Math.min(4, Math.floor(Math.log10(Math.max(Math.abs(value), 1)) / 3));
  const prefix = ["", "k", "M", "G", "T"][power] ?? "";
  if (unit === "Hz") return `${brief.format(value / 1000 ** power)} ${prefix}Hz`;
  return `${brief.format(value / 1000 ** power)}${prefix} ${unit}`.replace(/ (%|\/s|)$/, "$1");
}

/** Such as "0-3,6". */
export function cpuList(cpus: number[]): string {
  return cpus.map((cpu, at) => {
    if (cpus[at - 1] !== cpu - 1) return `${at ? "," : ""}${cpu}`;
    return cpus[at + 1] === cpu + 1 ? "" : `-${cpu}`;
  }).join("");
}

export function name(comm: string | null): string {
  return comm === null || comm === "" ? "?" : comm;
}
