// Where the samples of the range fell: `gavial top`.
import { segments } from "../dom";
import * as format from "../format";
import { changed } from "../store";
import { cutNote, type Panel } from "./panel";
import { noSamples, type Profile, profileOptions, profileToolbar } from "./profile";
import { type Column, meter, table } from "./table";

interface Hotspot {
  name: string;
  library?: string;
  path?: string;
  file?: string | null;
  line?: number | null;
  self: number;
  total: number;
  self_weight: number;
  total_weight: number;
}

const MOST_ROWS = 2000;
let by = "function";

export const functionsPanel: Panel<Profile & { functions: Hotspot[]; total_weight: number }> = {
  name: "functions",
  title: "Functions",
  command: "top",
  options: () => ({ ...profileOptions(), by, limit: MOST_ROWS }),

  render(profile) {
    const share = (title: string, hint: string, key: "self" | "total"): Column<Hotspot>[] => [
      { title, hint, value: (row) => row[`${key}_weight`] / profile.total_weight,
        show: (row) => meter(row[`${key}_weight`] / profile.total_weight) },
      profile.off_cpu ? { title: `${title} time`, value: (row) => row[`${key}_weight`],
        show: (row) => row[`${key}_weight`] ? format.duration(row[`${key}_weight`]) : "0" }
        : { title: `${title} samples`, value: (row) => row[key] }];
    const grouping = segments([["function", "Functions"], ["line", "Lines"],
      ["library", "Libraries"]], by, (value) => {
      by = value;
      changed();
    });
    const { length } = profile.functions;
    return [profileToolbar(profile, grouping),
      cutNote(length, length + profile.omitted, "row", "gavial top --limit 0"),
      !profile.total_samples ? noSamples(profile) : table<Hotspot>("Functions", [
        { title: "Name", kind: "text", value: (row) => row.name },
        ...share("Self", "In its own code", "self"),
        ...(profile.has_stacks ? share("Total", "With all that it calls", "total") : []),
        { title: "Place", kind: "wide", value: (row) =>
          row.file ? `${row.file}:${row.line ?? "?"}` : row.library ?? row.path ?? "" },
      ], profile.functions)];
  },
};
